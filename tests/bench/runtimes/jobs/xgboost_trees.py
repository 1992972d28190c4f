"""Predictions of XGBoost."""

import numpy
import xgboost
from loop import work

rows = numpy.random.default_rng(0).random((20000, 32), numpy.float32)
booster = xgboost.train({"max_depth": 8}, xgboost.DMatrix(rows[:2000], rows[:2000].sum(1)), 100)
work(lambda: booster.inplace_predict(rows))
