import numpy as np
import polars as pl
import pytest

import covey


def columns(names, spreads=1):
    X = np.random.default_rng(0).normal(size=(40, len(names))) * spreads
    return pl.DataFrame(X, schema=names)


@pytest.mark.parametrize(
    ("source", "scaled"),
    [
        (columns(["height", "weight"]), True),
        (columns(["e0", "e1", "e2"], [1, 5, 20]), False),
        (columns(["1960", "1961"]), False),
        (columns(["X1", "X2"], [1, 500]), True),
        (columns(["label"] + [f"pixel{i}" for i in range(60)]), False),
        (columns(["a", "b"]).to_numpy(), False),
        (columns(["a", "b"], [1, 500]).to_numpy(), True),
        (columns([str(i) for i in range(60)], np.geomspace(1, 1e4, 60)).to_numpy(), False),
        (columns(list("abcd"), [1, 1, 1, 500]).to_numpy().reshape(-1, 2, 2), False),
    ],
)
def test_one_rule_decides_the_scaling_and_can_be_overruled(source, scaled):
    assert covey.run_cluster(source, 2).to_dict()["scaled"] is scaled
    assert covey.run_cluster(source, 2, scale=not scaled).to_dict()["scaled"] is not scaled


@pytest.mark.parametrize(
    ("name", "scaled"),
    [
        ("tables/penguins.csv", True),
        ("tables/auto-mpg.data", True),
        ("vectors/sift-dataset-5k.tsv", False),
    ],
)
def test_the_rule_on_real_files(data, name, scaled):
    assert covey.run_cluster(data / name, 2).to_dict()["scaled"] is scaled


def test_any_name_is_just_a_name(write, tmp_path):
    covey.run_cluster(write("^a$,*,cluster\n1,2,3\n4,1,5\n7,7,1\n"), 2).save(tmp_path)
    assert (tmp_path / "centres.csv").read_text().startswith("cluster,^a$ ,* ,input_cluster\n")


GAPPY = "name,x,y\na,0,0\nb,2,200\nc,10,1000\nd,12,1200\ne,11,NA\nf,,\ng,,150\n"


def test_rows_with_gaps_keep_their_places_and_are_placed_by_what_they_have(write):
    result = covey.run_cluster(write(GAPPY), 2, missing="skip")
    low, high = result.answers[0, "cluster"], result.answers[2, "cluster"]
    assert result.answers["cluster"].to_list() == [low, low, high, high, high, None, low]
    assert result.answers["missing_values"].to_list() == [0, 0, 0, 0, 1, 2, 1]
    np.testing.assert_allclose(result.centres[[low, high]], [[1, 100], [11, 1100]])
    assert result.answers[6, "distance"] == pytest.approx(50 / np.std([0, 200, 1000, 1200]))
    assert result.to_dict()["incomplete_rows"] == 3


def test_gaps_can_be_filled_with_means(write):
    result = covey.run_cluster(write(GAPPY), 7, missing="mean")
    np.testing.assert_allclose(result.centres[result.answers[5, "cluster"]], [7, 510])


def test_fewer_distinct_rows_than_k_gives_fewer_clusters_and_says_so():
    result = covey.run_cluster(np.tile(np.eye(3), (4, 1)), 5)
    assert result.sizes == [4, 4, 4]
    assert "3 distinct clusters, not 5" in str(result)
    assert "3 clusters" in result.report().answer


def test_the_report_tells_the_penguins_apart_by_numbers_and_by_text(data):
    page = covey.run_cluster(data / "tables/penguins.csv", 3, exclude="year").report().html
    assert "High body_mass_g: 5076, against 4202 overall" in page
    assert "species is Gentoo in 100%" in page


@pytest.mark.parametrize(
    "shape", [(1, 1), (3, 1), (40, 1), (40, 2), (40, 3), (2, 9), (40, 4, 4), (9, 2, 2, 3)]
)
@pytest.mark.parametrize("metric", ["euclidean", "cosine"])
def test_every_shape_gets_all_its_files(shape, metric, tmp_path):
    X = np.random.default_rng(0).normal(size=shape)
    result = covey.run_cluster(X, "auto" if len(X) > 2 else len(X), metric=metric)
    assert {path.name for path in result.save(tmp_path)} == {
        "labels.csv",
        "centres.csv",
        "model.covey",
        "report.html",
    }
    assert pl.read_csv(tmp_path / "labels.csv")["row"].to_list() == list(range(len(X)))
    assert (
        "nan"
        not in (tmp_path / "report.html")
        .read_text()
        .split("base64")[0]
        .lower()
        .split("<main>")[1]
        .split("<script>")[0]
    )
