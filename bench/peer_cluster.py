"""What `covey cluster` does, as a pandas, scikit-learn and Matplotlib user would write it.

Usage: peer_cluster.py FILE K FOLDER [pixels]
"""

import base64
import io
import sys
from pathlib import Path

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
from sklearn.cluster import KMeans
from sklearn.decomposition import PCA
from sklearn.preprocessing import StandardScaler

k, folder, pixels = int(sys.argv[2]), Path(sys.argv[3]), len(sys.argv) > 4
table = pd.read_csv(sys.argv[1], header=None if pixels else 0)
features = table.select_dtypes("number").drop(columns=[0, "id"], errors="ignore").dropna()
X = features.to_numpy(np.float32) if pixels else StandardScaler().fit_transform(features)
model = KMeans(k, random_state=0).fit(X)
table.loc[features.index, "cluster"] = model.labels_
table.loc[features.index, "distance"] = model.transform(X).min(axis=1)
table.to_csv(folder / "labels.csv", index=False)
centres = features.groupby(model.labels_).mean()
centres.to_csv(folder / "centres.csv")

shown = np.random.default_rng(0).permutation(len(X))[:3000]
points = PCA(3).fit_transform(X[shown])
figure = plt.figure(figsize=(12, 4))
figure.add_subplot(131).bar(range(k), np.bincount(model.labels_))
figure.add_subplot(132).scatter(*points.T[:2], c=model.labels_[shown], s=4)
figure.add_subplot(133, projection="3d").scatter(*points.T, c=model.labels_[shown], s=4)
figure.savefig(picture := io.BytesIO(), format="png")
image = f'<img src="data:image/png;base64,{base64.b64encode(picture.getvalue()).decode()}">'
(folder / "report.html").write_text(image + centres.iloc[:, :20].to_html())
