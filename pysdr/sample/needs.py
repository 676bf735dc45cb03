"""What is special about some rows, so that a method, test or rule can say what it allows for."""

from enum import Flag, auto


class Needs(Flag):
    """Rows with none of these are independent, count equally, and have one simple response."""

    NONE = 0
    RESPONSES = auto()
    CLASSES = auto()
    PARTITIONS = auto()
    GROUPS = auto()
    SAMPLING_WEIGHTS = auto()
    CLUSTERS = auto()
    CENSORING = auto()
    COVARIATES = auto()

    @property
    def words(self) -> str:
        """As a user would name them."""
        return " and ".join(_WORDS[one] for one in self)


_WORDS = {
    Needs.RESPONSES: "several responses",
    Needs.CLASSES: "a response of more than two classes",
    Needs.PARTITIONS: "a Dask frame",
    Needs.GROUPS: "group=",
    Needs.SAMPLING_WEIGHTS: "sampling_weights=",
    Needs.CLUSTERS: "cluster= or time=",
    Needs.CENSORING: "a censored response",
    Needs.COVARIATES: "covariates= or an offset",
}
