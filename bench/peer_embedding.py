"""What a user would write without Covey. Each prints its accuracy."""

import sys
from pathlib import Path

import numpy as np
from sklearn.neighbors import KNeighborsClassifier, NearestNeighbors


def texts(train, test):
    import pandas as pd
    from sentence_transformers import SentenceTransformer

    train, test = pd.read_csv(train), pd.read_csv(test)
    model = SentenceTransformer("sentence-transformers/all-MiniLM-L6-v2")
    classifier = KNeighborsClassifier().fit(model.encode(list(train["text"])), train["category"])
    return classifier.score(model.encode(list(test["text"])), test["category"])


def photos(folder):
    import torch
    from PIL import Image
    from transformers import AutoImageProcessor, AutoModel

    files, parts = sorted(Path(folder).glob("*/*.jpg")), []
    processor = AutoImageProcessor.from_pretrained("facebook/dinov2-small")
    model = AutoModel.from_pretrained("facebook/dinov2-small")
    for start in range(0, len(files), 16):
        batch = [Image.open(file).convert("RGB") for file in files[start : start + 16]]
        with torch.inference_mode():
            parts.append(model(**processor(batch, return_tensors="pt")).pooler_output.numpy())
    search = NearestNeighbors(n_neighbors=1, metric="cosine").fit(np.concatenate(parts))
    kinds = np.array([file.parent.name for file in files])
    return np.mean(kinds[search.kneighbors()[1][:, 0]] == kinds)


if __name__ == "__main__":
    print({"texts": texts, "photos": photos}[sys.argv[1]](*sys.argv[2:]))
