"""Predictions of XGBoost in two processes. One alone fits its threads to its mask by itself."""

import os

import numpy
import xgboost
from loop import work

os.fork()
rows = numpy.random.default_rng(0).random((20000, 32), numpy.float32)
booster = xgboost.train({"max_depth": 8}, xgboost.DMatrix(rows[:2000], rows[:2000].sum(1)), 100)
work(lambda: booster.inplace_predict(rows))
