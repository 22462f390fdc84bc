"""scikit-learn and SciPy on ``tilery.numpy``, against themselves on NumPy.

SciPy reads its switch when it is imported, so the checks run in a process of their own.
"""

import os
import subprocess
import sys

import numpy as np
import tilery as tl
import tilery.numpy as tnp


def test_libraries_run_on_the_tiles():
    switched = {**os.environ, "SCIPY_ARRAY_API": "1"}
    done = subprocess.run(
        [sys.executable, __file__], env=switched, capture_output=True, text=True, check=False
    )
    assert done.returncode == 0, done.stderr
    assert done.stdout.split() == ["scaler", "pca", "ridge", "softmax", "logsumexp", "zscore"]


def main():
    import sklearn
    from scipy import special, stats
    from sklearn.decomposition import PCA
    from sklearn.linear_model import Ridge
    from sklearn.preprocessing import StandardScaler

    sklearn.set_config(array_api_dispatch=True)
    random = np.random.default_rng(0)
    data = random.normal(size=(300, 12)) * np.arange(1, 13), random.normal(size=300)
    uses = {
        "scaler": lambda x, y: StandardScaler().fit_transform(x),
        "pca": lambda x, y: PCA(3, svd_solver="full").fit(x).transform(x),
        "ridge": lambda x, y: Ridge(solver="svd").fit(x, y).predict(x),
        "softmax": lambda x, y: special.softmax(x, axis=1),
        "logsumexp": lambda x, y: special.logsumexp(x, axis=0),
        "zscore": lambda x, y: stats.zscore(x),
    }
    for name, use in uses.items():
        with tl.Device(tiles=64) as device:
            arrays = [tnp.array(it) for it in data]
            with device.profile() as profile:
                result = use(*arrays)
            assert isinstance(result, tnp.ndarray), name
            assert profile.host_bytes < data[0].nbytes / 20, (name, profile.host_bytes)
            np.testing.assert_allclose(np.asarray(result), use(*data), rtol=1e-8, atol=1e-11)
        print(name)


if __name__ == "__main__":
    main()
