"""skorch: a classifier in a scikit-learn pipeline, with callbacks, a grid search and a pickle."""

import pickle

import torch
from reporting import show
from sklearn.datasets import load_wine
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from skorch import NeuralNetClassifier
from skorch.callbacks import EarlyStopping, GradientNormClipping, LRScheduler
from torch import nn


class Network(nn.Sequential):
    def __init__(self, width=8):
        super().__init__(nn.Linear(13, width), nn.ReLU(), nn.Dropout(0.1), nn.Linear(width, 3))


torch.manual_seed(0)
features, labels = load_wine(return_X_y=True)
features = features.astype("float32")
net = NeuralNetClassifier(
    Network,
    criterion=nn.CrossEntropyLoss,
    optimizer=torch.optim.Adam,
    lr=0.02,
    max_epochs=5,
    batch_size=32,
    iterator_train__shuffle=True,
    callbacks=[LRScheduler("StepLR", step_size=2), GradientNormClipping(1), EarlyStopping()],
    verbose=0,
)
pipeline = make_pipeline(StandardScaler(), net).fit(features, labels)
show("losses", net.history[:, ("train_loss", "valid_loss")])
show("probabilities", pickle.loads(pickle.dumps(pipeline)).predict_proba(features[::60]))
search = GridSearchCV(pipeline, {"neuralnetclassifier__module__width": [2, 16]}, cv=2)
show("scores", search.fit(features, labels).cv_results_["mean_test_score"])
