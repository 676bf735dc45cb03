import hashlib
import io
import json
import os
import pickle
import warnings
import zipfile

import dask.dataframe as dd
import numpy as np
import pytest
from saved.kinds import FOLDER, FUNCTIONS, KINDS, answers, fitted, new_rows, rows
from saved.mutation import survives_mutation

from pysdr import SDRError, anova, compare, load, sdr, side_by_side
from pysdr.methods import METHODS
from pysdr.storage import archive

pytestmark = pytest.mark.filterwarnings("ignore::pysdr.SDRWarning")
RELEASED = sorted(FOLDER.glob("v*/*.sdr"))
EXAMPLE = FOLDER / "v1" / "sir.sdr"


def assert_same(found, expected):
    for name, values in expected.items():
        close = [pytest.approx(x, rel=1e-7, abs=1e-10) if type(x) is float else x for x in values]
        assert found[name] == close, name


def repacked(path, change, compression=zipfile.ZIP_STORED, signed=False):
    with zipfile.ZipFile(EXAMPLE) as old:
        members = {name: old.read(name) for name in old.namelist()}
    members |= change(members)
    if signed:
        manifest = json.loads(members["manifest.json"])
        manifest["sha256"] = {x: hashlib.sha256(members[x]).hexdigest() for x in manifest["sha256"]}
        members["manifest.json"] = json.dumps(manifest)
    with zipfile.ZipFile(path, "w", compression) as new:
        for name, content in members.items():
            new.writestr(name, content)
    return path


def test_every_kind_has_a_file_of_this_version():
    assert {path.stem for path in FOLDER.glob(f"v{archive.VERSION}/*.sdr")} == set(KINDS)


@pytest.mark.parametrize("path", RELEASED, ids=lambda path: f"{path.parent.name}-{path.stem}")
def test_a_released_file_gives_the_answers_stored_beside_it(path):
    expected = json.loads(path.with_suffix(".json").read_text())
    assert_same(answers(load(path, FUNCTIONS), path.stem), expected)


@pytest.mark.parametrize("path", sorted(FOLDER.glob("v1*/sir.sdr")), ids=lambda x: x.parent.name)
def test_a_file_of_version_1_can_be_saved_again(path, tmp_path):
    load(path).save(tmp_path / "again")
    assert_same(answers(load(tmp_path / "again"), "sir"), answers(load(path), "sir"))


@pytest.mark.parametrize(("method", "d"), [("index", 1), ("index", 2), ("sir", 1)])
def test_no_stored_number_is_an_index_or_a_function_at_a_row(method, d, tmp_path):
    """Five whole numbers can be read back from one exact index."""
    rng = np.random.default_rng(0)
    x = rng.integers([18, 150, 45, 0, 0], [90, 200, 130, 2, 5], (300, 5))
    y = np.sin(x[:, 0] / 20 + x[:, 2] / 60 + 0.5 * x[:, 3]) + 0.1 * rng.standard_normal(300)
    fit = sdr("y ~ .", dict(zip("abcef", x.T, strict=True), y=y), method, d=d)
    fit.save(tmp_path / "fit")
    stored = np.concatenate([one.ravel() for one in archive.read(tmp_path / "fit").arrays.values()])
    at = fit._fit.smoother.state.at
    revealing = np.concatenate([at.inputs.ravel(), at.eta[0], fit.reduce().to_numpy().ravel()])
    assert not np.isclose(stored[:, None], revealing, rtol=1e-10, atol=0).any()


@pytest.mark.parametrize("kind", KINDS)
def test_a_loaded_fit_answers_as_the_first_did_and_can_be_saved_again(kind, tmp_path):
    fit = fitted(kind)
    fit.save(tmp_path / "first")
    load(tmp_path / "first", FUNCTIONS).save(tmp_path / "second")
    loaded = load(tmp_path / "second", FUNCTIONS)
    assert_same(answers(loaded, kind), answers(fit, kind))
    assert loaded.summary().as_text() == fit.summary().as_text()
    assert loaded.summary().as_latex(digits=6) == fit.summary().as_latex(digits=6)


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.usefixtures("shared_index_model")
def test_every_method_can_be_saved(method, tmp_path):
    data = rows(100)
    fit = sdr("curved ~ a + b + c", data, method, d=1)
    fit.save(tmp_path / "fit")
    loaded = load(tmp_path / "fit")
    assert str(loaded.summary()) == str(fit.summary())
    assert str(loaded.effects()) == str(fit.effects())
    np.testing.assert_allclose(loaded.predict(data), fit.predict())


def test_fits_of_partitions_and_of_no_terms_can_be_saved(tmp_path):
    data = rows()
    lazy = dd.from_pandas(data, npartitions=2)
    for fit in (sdr("y ~ a + g", lazy), sdr("noise ~ a", data).drop1(1e-9).fit):
        fit.save(tmp_path / "fit")
        loaded = load(tmp_path / "fit")
        assert str(loaded.summary()) == str(fit.summary())
        assert str(side_by_side([loaded])) == str(side_by_side([fit]))
        np.testing.assert_allclose(loaded.predict(lazy).compute(), fit.predict(data))


def test_the_file_holds_no_row_and_does_not_grow_with_them(tmp_path):
    for n in (3_000, 30_000):
        data = rows(n).set_axis([f"patient{i}" for i in range(n)])
        sdr("y ~ a + b + ns(c, df=3)", data, d=1).save(tmp_path / str(n))
    content = (tmp_path / "30000").read_bytes()
    assert len(content) < 1.5 * (tmp_path / "3000").stat().st_size < 150_000
    assert b"patient" not in content
    stored = np.concatenate([one.ravel() for one in archive.read(tmp_path / "30000")[1].values()])
    assert not np.isin(data[["y", "a", "b"]], stored).any()


@pytest.mark.parametrize(
    "call",
    [
        *(lambda fit, x=x: getattr(fit, x) for x in ("rows", "resid", "fittedvalues")),
        *(
            lambda fit, x=x: getattr(fit, x)()
            for x in ("reduce", "predict", "plot", "influence", "bootstrap", "drop1", "step")
        ),
        *(
            lambda fit, x=x: getattr(fit, x)()
            for x in ("update", "link", "refine", "coordinate_test", "dimension_test")
        ),
        lambda fit: fit.conf_int(0.9),
        lambda fit: fit.tidy(0.9),
        lambda fit: fit.effects(0.9),
        lambda fit: fit.summary(test="robust"),
        lambda fit: compare([fit]),
        lambda fit: anova(fit, fit),
    ],
)
def test_what_needs_the_rows_says_so(call):
    with pytest.raises(SDRError, match="needs the fitted rows"):
        call(load(EXAMPLE))


def test_a_function_of_the_users_must_be_given():
    with pytest.raises(SDRError, match=r"functions=\{'cube'"):
        load(FOLDER / "v1" / "continuous.sdr")


def test_a_loaded_fit_can_be_sent_to_a_worker():
    fit = load(EXAMPLE)
    assert pickle.loads(pickle.dumps(fit)).predict(new_rows()).equals(fit.predict(new_rows()))


def test_a_failed_save_leaves_the_old_file_and_nothing_else(tmp_path, monkeypatch):
    def full(descriptor):
        raise OSError("No space left on device")

    (tmp_path / "fit").write_text("old")
    monkeypatch.setattr(os, "fsync", full)
    with pytest.raises(OSError, match="No space"):
        load(EXAMPLE).save(tmp_path / "fit")
    assert [path.read_text() for path in tmp_path.iterdir()] == ["old"]


def test_bad_paths_are_named(tmp_path):
    for path in (tmp_path, tmp_path / "missing" / "fit", 3):
        with pytest.raises(SDRError, match=r"folder|name of a file"):
            load(EXAMPLE).save(path)
    with pytest.raises(FileNotFoundError):
        load(tmp_path / "missing")


@pytest.mark.parametrize("share", [0.01, 0.5, 0.999])
def test_a_cut_file_is_refused(share, tmp_path):
    content = EXAMPLE.read_bytes()
    (tmp_path / "cut").write_bytes(content[: int(share * len(content))])
    with pytest.raises(SDRError, match="cut short"):
        load(tmp_path / "cut")


def test_foreign_files_are_refused(tmp_path):
    (tmp_path / "empty").touch()
    (tmp_path / "pickle").write_bytes(pickle.dumps({"d": 1}))
    np.savez(tmp_path / "arrays.npz", x=np.ones(3))
    repacked(tmp_path / "other", lambda old: {"manifest.json": '{"name": "an add-on"}'})
    for path in tmp_path.iterdir():
        with pytest.raises(SDRError, match="not a saved fit"):
            load(path)


def test_a_newer_file_asks_for_an_upgrade(tmp_path):
    manifest = json.dumps({"format": archive.FORMAT, "version": archive.VERSION + 1})
    with pytest.raises(SDRError, match="newer pysdr"):
        load(repacked(tmp_path / "new", lambda old: {"manifest.json": manifest}))


def test_an_edited_file_is_refused_but_one_packed_again_is_not(tmp_path):
    def edit(old):
        return {"fit.json": old["fit.json"].replace(b'"nobs": 240', b'"nobs": 999')}

    with pytest.raises(SDRError, match="checksum"):
        load(repacked(tmp_path / "edited", edit))
    assert load(repacked(tmp_path / "packed", lambda old: {}, zipfile.ZIP_DEFLATED)).nobs == 240


def test_a_file_that_would_unpack_to_far_more_is_refused(tmp_path):
    path = repacked(tmp_path / "big", lambda old: {"fit.json": bytes(2**25)}, zipfile.ZIP_DEFLATED)
    with pytest.raises(SDRError, match="far more than its own size"):
        load(path)


def test_an_array_of_objects_is_never_unpickled(tmp_path):
    buffer = io.BytesIO()
    np.save(buffer, np.array([{}]), allow_pickle=True)

    def swap(old):
        return {next(name for name in old if name.endswith(".npy")): buffer.getvalue()}

    with pytest.raises(SDRError, match="plain numbers"):
        load(repacked(tmp_path / "objects", swap, signed=True))


@pytest.mark.slow
def test_damage_with_true_checksums_gives_only_our_own_error(tmp_path):
    rng = np.random.default_rng(0)
    with warnings.catch_warnings(action="ignore"):
        loaded = [survives_mutation(path, tmp_path / "fit", rng) for path in RELEASED * 4]
    assert 0 < sum(loaded) < len(loaded)
