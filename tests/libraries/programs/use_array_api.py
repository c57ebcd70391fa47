"""scikit-learn and SciPy compute on tensors, and return tensors, through the array API."""

import os

os.environ["SCIPY_ARRAY_API"] = "1"

import scipy.fft
import scipy.special
import scipy.stats
import sklearn
import torch
from reporting import show
from sklearn.datasets import load_wine
from sklearn.decomposition import PCA
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.linear_model import Ridge
from sklearn.metrics import accuracy_score
from sklearn.preprocessing import StandardScaler

X, y = map(torch.asarray, load_wine(return_X_y=True))
with sklearn.config_context(array_api_dispatch=True):
    scaled = StandardScaler().fit_transform(X)
    pca = PCA(3, svd_solver="full").fit(scaled)
    show("explained", pca.explained_variance_ratio_)
    predicted = (
        LinearDiscriminantAnalysis().fit(pca.transform(scaled), y).predict(pca.transform(scaled))
    )
    show("accuracy", accuracy_score(y, predicted))
    show("ridge", Ridge(solver="svd").fit(scaled[:, 1:], scaled[:, 0]).coef_[:4])
results = [
    scipy.special.logsumexp(scaled[:3], axis=1),
    scipy.stats.skew(X)[:3],
    scipy.fft.rfft(X[:4, 0]).real,
]
show("scipy", torch.cat(results))
show("are_tensors", [isinstance(value, torch.Tensor) for value in (scaled, predicted, *results)])
