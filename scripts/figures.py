"""Draw the manual's pictures."""

import numpy as np
from sklearn.cluster import KMeans
from sklearn.datasets import load_digits

import gpu_dfrb as dfrb
from workloads import ROOT


def main() -> None:
    pixels, digits = load_digits(return_X_y=True)
    sizes = (2, 3, 5, 7, 10, 15, 22, 33, 50, 75, 110, 170, 250, 400, 600, 900, 1300)
    batch = {k: KMeans(k, n_init=3, random_state=0).fit_predict(pixels) for k in sizes}
    scored = dfrb.evaluate_many(
        digits, batch | {len(digits): np.arange(len(digits))}, measures="purity"
    )
    figures = {
        "divergence": dfrb.plots.by_cluster_count(scored),
        "local_weights": dfrb.plots.local_weights(),
    }
    for name, figure in figures.items():
        figure.savefig(
            ROOT / "docs" / "images" / f"{name}.svg", metadata={"Date": None, "Creator": None}
        )


if __name__ == "__main__":
    main()
