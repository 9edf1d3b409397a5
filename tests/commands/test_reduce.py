import numpy as np
import polars as pl
import pytest
from sklearn import decomposition, preprocessing

import covey


def test_the_penguins_are_projected_as_by_scikit_learn_and_keep_their_places(data, tmp_path):
    result = covey.run_reduce(data / "tables/penguins.csv", 2, target="species", exclude="year")
    result.save(tmp_path)
    projected = pl.read_csv(tmp_path / "projected.csv")
    Z = preprocessing.scale(np.delete(result.data.X, [3, 271], axis=0))
    assert projected.columns == [
        "species",
        "island",
        "sex",
        "year",
        "row",
        "pc1",
        "pc2",
        "missing_values",
    ]
    np.testing.assert_allclose(
        projected.select("pc1", "pc2").drop_nulls(),
        decomposition.PCA(2).fit_transform(Z),
        atol=1e-9,
    )
    assert projected["pc1"].is_null().arg_true().to_list() == [3, 271]
    assert result.to_dict()["lda_accuracy"] > 0.95


@pytest.mark.parametrize("method", ["pca", "lda"])
@pytest.mark.parametrize("shape", [(30, 1), (30, 2), (30, 5), (12, 4, 5)])
def test_every_shape_gets_its_files_and_its_model_repeats_them(method, shape, tmp_path):
    np.save(tmp_path / "y.npy", np.arange(shape[0]) % 3)
    X = np.random.default_rng(0).normal(size=shape)
    result = covey.run_reduce(X, method=method, target=tmp_path / "y.npy")
    result.save(tmp_path)
    assert covey.run_predict(tmp_path, X).answers.equals(result.answers)


def test_centres_come_back_from_pca_in_the_files_units():
    X = covey.make_blobs(90, 5, 3).X * [1, 10, 100, 1000, 1]
    result = covey.run_cluster(X, 3, pca=0.999999, whiten=True)
    np.testing.assert_allclose(result.centres, covey.update(X, result.kmeans.labels_))


def test_a_map_is_written_for_every_row_in_place_of_an_earlier_reduction(tmp_path):
    X, groups, _ = covey.make_blobs(120, 8, 4, spread=0.2)
    table = pl.DataFrame(X).with_columns(kind=groups)
    covey.run_reduce(table, target="kind").save(tmp_path)
    result = covey.run_reduce(table, method="map", target="kind", seed=3)
    result.save(tmp_path, force=True)
    assert {path.name for path in tmp_path.glob("[!.]*")} == {"projected.csv", "report.html"}
    written = pl.read_csv(tmp_path / "projected.csv")
    assert written["row"].to_list() == list(range(120))
    assert written["map1", "map2"].to_numpy() == pytest.approx(
        covey.neighbor_map(X, random_state=3)
    )
    assert "100% lie next to one with the same kind" in result.headline()
    with pytest.raises(covey.InputError, match="two coordinates"):
        covey.run_reduce(table, 3, method="map")
