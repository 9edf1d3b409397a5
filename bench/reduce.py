"""PCA, scaling and LDA beside scikit-learn's fastest solver and scikit-learn-intelex."""

import numpy as np
import sklearnex.decomposition
from sklearn import decomposition, discriminant_analysis, preprocessing

import covey
from bench import datasets
from bench.timing import cells, race

NAMES = ["Covey", "scikit-learn", "intelex"]


def _fits(X, wanted, solvers):
    peers = {
        solver: lambda s=solver: decomposition.PCA(wanted, svd_solver=s).fit(X)
        for solver in solvers
    }
    return {
        "Covey": lambda: covey.PCA(wanted).fit(X),
        **peers,
        "intelex": lambda: sklearnex.decomposition.PCA(wanted).fit(X),
    }


def _transforms(X):
    kinds = covey.PCA, decomposition.PCA, sklearnex.decomposition.PCA
    models = {name: kind(70).fit(X) for name, kind in zip(NAMES, kinds, strict=True)}
    return {name: lambda m=model: m.transform(X) for name, model in models.items()}


def _discriminants(X, y):
    peer = discriminant_analysis.LinearDiscriminantAnalysis
    peers = {"svd": lambda: peer().fit(X, y), "eigen": lambda: peer("eigen", 1e-6).fit(X, y)}
    return {"Covey": lambda: covey.LinearDiscriminantAnalysis().fit(X, y), **peers}


def fits():
    tall, wide = ["covariance_eigh"], ["randomized", "arpack", "full"]
    digits, single = datasets.mnist(np.uint8), datasets.mnist()
    real = single + datasets.noise(*single.shape)
    faces = covey.StandardScaler().fit_transform(
        covey.read(datasets.DATA / "faces/lfw20.npz").X[:1547]
    )
    labels = covey.read(datasets.DIGIT_LABELS).X[:, 0]
    work = {
        "PCA-70 of MNIST, uint8": lambda: _fits(digits, 70, tall),
        "The same plus noise, float32": lambda: _fits(real, 70, tall),
        "All components of MNIST, uint8": lambda: _fits(digits, None, tall),
        "1M × 30 to 5, float64": lambda: _fits(datasets.mixture(10**6, 30, 9, np.float64), 5, tall),
        "1,547 × 5,655 faces to 100, float64": lambda: _fits(faces, 100, wide),
        "The same, float32": lambda: _fits(faces.astype(np.float32), 100, wide),
        "The same to 95%, float64": lambda: _fits(faces, 0.95, ["full"]),
        "`transform` of MNIST to 70, float32": lambda: _transforms(single),
        "The same, uint8": lambda: _transforms(digits),
        "Scaler's `fit_transform` of MNIST, float32": lambda: {
            "Covey": lambda: covey.StandardScaler().fit_transform(single).shape,
            "scikit-learn": lambda: preprocessing.StandardScaler().fit_transform(single).shape,
        },
        "LDA of MNIST, float32": lambda: _discriminants(single, labels),
    }
    yield "Work", *NAMES, "Ratio"
    for name, contenders in work.items():
        times = race(contenders())[0]
        solvers = [times.pop(solver) for solver in list(times) if solver not in NAMES]
        yield name, *cells(times | ({"scikit-learn": min(solvers)} if solvers else {}), NAMES)


TABLES = {"fits": fits}
