"""The bibliography holds exactly the works that the manual and the code cite."""

import re
from pathlib import Path

ROOT = Path(__file__).parent.parent
BIBLIOGRAPHY = ROOT / "docs" / "bibliography.md"
NAME = r"(?:van der )?[A-Z][\w-]*[a-z]"
CITATION = re.compile(
    rf"((?:{NAME}, )*(?:{NAME} and )?{NAME})( et al\.)?(?:'s)?,? \(?((?:19|20)\d\d)\b(?![-,]\d)"
)
NOT_AUTHORS = {"The"}


def listed():
    entries = re.findall(r"^- (.*?) \((\d{4})\)\.", BIBLIOGRAPHY.read_text("utf-8"), re.MULTILINE)
    return {(tuple(re.findall(rf"({NAME}), [A-Z]", names)), year) for names, year in entries}


def cited():
    for pattern in ("*.md", "[bdv]*/*.md", "pysdr/**/*.py", "tests/methods/*.py"):
        for path in set(ROOT.glob(pattern)) - {BIBLIOGRAPHY}:
            text = re.sub(r"\s+(# )?", " ", path.read_text("utf-8"))
            for names, et_al, year in CITATION.findall(text):
                if names not in NOT_AUTHORS:
                    yield tuple(re.findall(NAME, names)), bool(et_al), year


def is_of(citation, work):
    """A sentence may open with a word and a comma, which then looks like a first author."""
    names, et_al, year = citation
    authors = work[0][:1] if et_al else work[0]
    return year == work[1] and names[-len(authors) :] == authors


def test_every_citation_is_listed_and_every_entry_is_cited():
    citations = set(cited())
    works = listed()
    assert {one for one in citations if not any(is_of(one, work) for work in works)} == set()
    assert {work for work in works if not any(is_of(one, work) for one in citations)} == set()
