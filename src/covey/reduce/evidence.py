"""How many components probabilistic PCA most likely has (Minka 2000, equation 30).

For n rows in d columns with the variances λ, k components leave noise of the variance v, the mean
of the other λ. With m = dk - k(k + 1)/2 parameters in the axes, Laplace's approximation gives

    p(rows | k) ≈ p(U) (λ₁ … λₖ)^(-n/2) v^(-n(d - k)/2) (2π)^((m + k)/2) |A|^(-1/2) n^(-k/2).

p(U) is the uniform prior on axes. |A| is the product of n (λᵢ - λⱼ)(1/μⱼ - 1/μᵢ) over i ≤ k and
j > i, where μ is λ for a component and v beyond.
"""

import math

import numpy as np


def likeliest_count(squares: np.ndarray, rows: int) -> int:
    """From the sums of squares along all the axes, falling. Rows of a lower rank have that many."""
    width, rank = len(squares), int(np.count_nonzero(squares))
    if rank < width or width == 1:
        return max(1, rank)
    variances = squares / squares[0]  # Their scale changes every count's evidence alike.
    evidence, prior, gaps, inner = np.empty(width - 1), 0.0, 0.0, 0.0
    with np.errstate(divide="ignore"):
        for k in range(1, width):
            kept, last, noise = variances[:k], variances[k - 1], variances[k:].mean()
            half = (width - k + 1) / 2
            prior += math.lgamma(half) - half * math.log(math.pi) - math.log(2)
            gaps += np.log(last - variances[k:]).sum()
            inner += np.log(1 / last - 1 / kept[:-1]).sum()
            outer = (width - k) * np.log(np.maximum(1 / noise - 1 / kept, 0)).sum()
            free = width * k - k * (k + 1) / 2
            evidence[k - 1] = (
                prior
                - rows / 2 * (np.log(kept).sum() + (width - k) * math.log(noise))
                + (free + k) / 2 * math.log(2 * math.pi / rows)
                - (gaps + inner + outer) / 2
            )
    return 1 + int(evidence.argmax())
