"""`device="cuda"` through the public classes. The expected answers are the processor's."""

import gc
import pickle
import weakref

import numpy as np
import pytest
import torch

import covey
from covey.base.device_input import as_blocks_on
from covey.cluster import choose, sample
from covey.engine.gpu import card, first_use, screen, search, source
from covey.engine.linalg import extent


def groups(count=96, width=20, k=4, seed=0):
    rng = np.random.default_rng(seed)
    labels = np.arange(count) % k
    rows = 2 * rng.normal(size=(k, width))[labels] + rng.normal(size=(count, width))
    return rows.astype(np.float32), labels


X, y = groups()


def on_both(kind, *arguments, **settings):
    return [kind(*arguments, **settings, device=device) for device in ("cpu", "cuda")]


def assert_same_fit(ours, theirs):
    for name in "cluster_centers_", "labels_", "inertia_", "n_iter_":
        np.testing.assert_array_equal(getattr(ours, name), getattr(theirs, name), strict=True)
    np.testing.assert_allclose(ours.loss_history_, theirs.loss_history_, 1e-12)


def assert_same_neighbours(points, queries, k, metric="euclidean"):
    searches = on_both(covey.NearestNeighbors, k, metric=metric)
    for ours, theirs in zip(*(s.fit(points).kneighbors(queries) for s in searches), strict=True):
        np.testing.assert_array_equal(ours, theirs, strict=True)


@pytest.mark.parametrize("metric", ["euclidean", "cosine"])
def test_a_default_fit_with_its_start_and_refining_is_the_processors(metric, calls):
    theirs = covey.KMeans(4, metric=metric).fit(X, sample_weight=1 + y)
    calls.clear()
    ours = covey.KMeans(4, metric=metric, device="cuda").fit(X, sample_weight=1 + y)
    assert_same_fit(ours, theirs)
    assert calls["move"] > 1
    np.testing.assert_array_equal(ours.predict(X[:20]), theirs.labels_[:20], strict=True)
    assert ours.score(X[:20]) == theirs.score(X[:20])


def test_a_start_on_a_sample_is_the_processors(monkeypatch, device):
    monkeypatch.setattr(sample, "LEAST_ROWS", 30)
    monkeypatch.setattr(sample, "ROWS_PER_CLUSTER", (8, 8))
    theirs, ours = on_both(covey.KMeans, 4, refine=False)
    assert_same_fit(ours.fit(torch.tensor(X, device=device)), theirs.fit(X))


def test_rows_are_sent_once_and_stay_on_the_card(calls):
    model = covey.KMeans(3, init=X[[0, 4, 8]], tol=0, device="cuda").fit(X)
    assert calls["best_two"] >= model.n_iter_ > 2
    assert X.size < calls["sent"] < 1.5 * X.size
    assert not calls["processor"]


def test_a_fitted_kmeans_holds_no_packed_rows_on_the_card(monkeypatch):
    packed, pack = [], screen.pack

    def watched(*arguments):
        packed.append(weakref.ref((result := pack(*arguments)).words))
        return result

    monkeypatch.setattr(screen, "pack", watched)
    model = covey.KMeans(4, init=X[:4], device="cuda").fit(X[:32])
    gc.collect()  # The interpreter itself leaves cycles.
    assert model.n_iter_ and packed and not any(words() is not None for words in packed)


@pytest.fixture
def small_card(monkeypatch):
    """A card that takes 32 rows at a time, and keeps only the first such batch."""
    monkeypatch.setattr(source, "range_rows", lambda width: 32)
    monkeypatch.setattr(card, "batch_bytes", lambda device: 1)
    monkeypatch.setattr(card, "scratch_bytes", lambda device: 2**16)
    monkeypatch.setattr(card, "RESIDENT_BATCHES", 1)


@pytest.mark.usefixtures("small_card")
def test_rows_that_do_not_fit_go_in_batches(calls):
    start = np.r_[X[:3], np.full((1, 20), 50)]  # The last cluster is empty at first.
    theirs, ours = (m.fit(X[:70]) for m in on_both(covey.KMeans, 4, init=start, max_iter=2))
    np.testing.assert_array_equal(ours.cluster_centers_, theirs.cluster_centers_)
    np.testing.assert_array_equal(ours.labels_, theirs.labels_)
    assert calls["sent"] > 3 * X[32:70].size
    assert_same_neighbours(X[:70].round(), X[60:].round(), 8)


@pytest.mark.parametrize("metric", ["euclidean", "cosine", "dot"])
@pytest.mark.parametrize("k", [3, 38, 40])
def test_neighbours_have_the_processors_bits_for_any_k(metric, k):
    points = X[:40].copy()
    points[[4, 9]] = 0
    assert_same_neighbours(points, X[36:50] * (np.arange(14) > 0)[:, None], k, metric)


def test_spans_of_several_tiles_lose_no_neighbour(calls):
    points, _ = groups(2100, 16)
    points[1000:1010] = points[:10]
    assert_same_neighbours(points, points[:12] + 0.01, np.int64(1))
    assert calls["best_two"] == 1


def test_votes_and_the_automatic_k_are_the_processors(device):
    theirs, ours = on_both(covey.KNeighborsClassifier, "auto", "distance")
    ours.fit(torch.tensor(X[:40], device=device), torch.tensor(y[:40], device=device))
    theirs.fit(X[:40], y[:40])
    np.testing.assert_array_equal(ours.leave_one_out_, theirs.leave_one_out_)
    np.testing.assert_array_equal(ours.predict_proba(X[40:]), theirs.predict_proba(X[40:]))
    theirs, ours = (m.fit(X[:40], X[:40, 0]) for m in on_both(covey.KNeighborsRegressor))
    np.testing.assert_array_equal(ours.predict(X[40:60]), theirs.predict(X[40:60]))


def test_choose_k_weighs_its_sample_on_the_card(calls, monkeypatch):
    monkeypatch.setattr(choose, "FITTED_ROWS", 1)
    rows = groups(260)[0]
    theirs, ours = on_both(covey.choose_k, rows, 3)
    assert calls["measure"]
    np.testing.assert_array_equal(ours.losses, theirs.losses)


@pytest.mark.parametrize("job", ["run_cluster", "run_neighbors"])
def test_a_command_writes_the_processors_files(job, calls, tmp_path):
    results = on_both(getattr(covey, job), X[:32], k=2)
    assert calls["measure"]
    written = []
    for number, result in enumerate(results):
        result.save(folder := tmp_path / str(number))
        written.append({path.name: path.read_bytes() for path in folder.glob("*.csv")})
    assert written[0] == written[1] != {}


def test_the_label_graph_is_the_processors(calls):
    answers = np.where(np.arange(48) < 4, y[:48], -1)
    theirs, ours = (m.fit(X[:48], answers) for m in on_both(covey.Labeler))
    assert calls["measure"]
    np.testing.assert_array_equal(ours.confidence_, theirs.confidence_)
    np.testing.assert_array_equal(ours.suggest(3), theirs.suggest(3))


@pytest.mark.parametrize(("rows", "metric"), [(X[:, :3], "euclidean"), (X, "manhattan")])
def test_few_columns_and_manhattan_go_to_the_processor(rows, metric, calls, device):
    theirs, ours = on_both(covey.NearestNeighbors, metric=metric)
    found = ours.fit(torch.tensor(rows, device=device)).kneighbors()
    assert calls["processor"] and not calls["pack"]
    np.testing.assert_array_equal(found, theirs.fit(rows).kneighbors())


def test_rows_that_float16_cannot_tell_apart_go_to_the_processor(calls, monkeypatch):
    halves = X.astype(float) + 1e7 * (np.arange(len(X)) % 2)[:, None]
    halves[:, 0] += 1e7 * (np.arange(len(X)) % 3)
    model = covey.KMeans(12, init=halves[:12], max_iter=2, device="cuda").fit(halves)
    assert calls["processor"] and not calls["settle"]
    assert_same_fit(model, covey.KMeans(12, init=halves[:12], max_iter=2).fit(halves))

    monkeypatch.setattr(search, "SPARE_PAIRS", 0)
    points = np.r_[X, np.tile(X[0], (99, 1))]
    found = covey.NearestNeighbors(1, device="cuda").fit(points)
    calls.clear()
    assert found.kneighbors(X[[0, 1, 0]])[1].ravel().tolist() == [0, 1, 0]
    assert (calls["processor"], calls["measure"]) == (1, 1)


@pytest.mark.parametrize("metric", ["euclidean", "cosine"])
def test_a_tensor_is_clustered_where_it_lies(metric, calls, device, monkeypatch):
    rows = np.tile(X[:48], 4)
    tensor, places, pack = torch.tensor(rows, device=device, requires_grad=True), set(), screen.pack
    monkeypatch.setattr(screen, "pack", lambda x, *a: places.add(x.data_ptr()) or pack(x, *a))
    theirs, ours = on_both(covey.KMeans, 2, init=rows[:2], metric=metric)
    assert_same_fit(ours.fit(tensor), theirs.fit(rows))
    assert calls["sent"] < rows.size / 2 and calls["fetched"] < rows.size / 2
    assert metric == "cosine" or tensor.data_ptr() in places
    np.testing.assert_array_equal(card.download(tensor), rows)


@pytest.mark.parametrize(
    "dtype", [torch.bool, torch.uint8, torch.int16, torch.int64, torch.float16, torch.bfloat16]
)
def test_a_tensor_of_any_type_and_layout_is_read_as_its_numbers(dtype, device):
    rows = np.random.default_rng(0).integers(2 if dtype == torch.bool else 99, size=(20, 4, 5))
    tensor = torch.tensor(rows.T, device=device).to(dtype).contiguous().permute(2, 1, 0)
    expected = covey.NearestNeighbors(2).fit(rows).kneighbors(rows[:3])
    for model in on_both(covey.NearestNeighbors, 2):
        np.testing.assert_array_equal(model.fit(tensor).kneighbors(tensor[:3]), expected)


def test_a_tensors_extent_and_moments_are_the_processors(device, monkeypatch):
    monkeypatch.setattr(card, "scratch_bytes", lambda device: 2**14)
    rows = X.astype(float) * (y[:, None] > 0) + 1e9 * (np.arange(20) == 3)
    data = as_blocks_on("cuda", torch.tensor(rows, device=device))
    assert data.extent == extent.extent(rows)
    np.testing.assert_allclose(data.moments().variance(), (rows - rows[0]).var(axis=0), 1e-13)


@pytest.mark.parametrize(
    ("value", "message"), [(np.nan, "NaN"), (-np.inf, "infinity"), (1e200, "1e.200")]
)
def test_a_tensors_bad_value_is_named(value, message, device):
    tensor = torch.tensor(X, device=device).double()
    tensor[17, 2] = value
    with pytest.raises(covey.InputError, match=f"row 17, column 2 is {message}"):
        covey.KMeans(device="cuda").fit(tensor)


def test_stored_rows_do_not_follow_the_callers_tensor(device):
    tensor = torch.tensor(X[:20], device=device)
    model = covey.NearestNeighbors(1, device="cuda").fit(tensor)
    tensor.zero_()
    assert model.kneighbors(X[:20])[1].ravel().tolist() == list(range(20))


def test_a_model_from_a_card_opens_where_there_is_none(device, tmp_path, monkeypatch):
    tensor = torch.tensor(X[:32], device=device)
    models = [
        covey.KMeans(4, init=X[:4], device="cuda").fit(tensor),
        covey.KNeighborsClassifier(1, device="cuda").fit(tensor, y[:32]),
        covey.Labeler(device="cuda").fit(tensor, y[:32]),
    ]
    expected = [model.predict(X[32:48]) for model in models]
    monkeypatch.setenv("TRITON_INTERPRET", "0")
    monkeypatch.setattr(torch.cuda, "is_available", lambda: False)
    for model, labels in zip(models, expected, strict=True):
        covey.save(model, tmp_path / "model.covey")
        np.testing.assert_array_equal(
            covey.load(tmp_path / "model.covey").predict(X[32:48]), labels
        )
        pickled = pickle.dumps(model)
        assert b"torch" not in pickled
        moved = pickle.loads(pickled).set_params(device="cpu")
        np.testing.assert_array_equal(moved.predict(X[32:48]), labels)


@pytest.mark.parametrize(
    ("broken", "place", "error"),
    [("best_two", 3, 2**-10), ("measure", 4, 2**-40), ("settle", 7, -1), ("move", 5, 2**-40)],
)
def test_a_card_that_fails_its_first_check_is_refused(broken, place, error, monkeypatch):
    launch = card.launch

    def faulty(kernel, grid, *arguments, **options):
        launch(kernel, grid, *arguments, **options)
        if kernel.__name__ == broken:
            arguments[place].mul_(1 + error)

    monkeypatch.setattr(card, "launch", faulty)
    monkeypatch.setattr(first_use, "WIDTHS", [16])
    monkeypatch.setattr("covey.engine.blocks.gpu.check_card", first_use.check_card.__wrapped__)
    with pytest.raises(covey.InputError, match="differ from the processor's"):
        covey.KMeans(device="cuda").fit(X)
