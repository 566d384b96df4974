"""The arrays of one small model, from which tests build variants."""

import numpy as np

ROWS = np.array([[[0.5, 0.5, 0], [0, 0, 1]], [[0, 1, 0], [0.25, 0, 0.75]], [[1, 0, 0], [0, 0.5, 0.5]]])
MEANS = np.array([[0.0, 1], [2, -20], [4, 10_000]])
PAID = np.arange(18.0).reshape(3, 2, 3)


def changed(array, where, value):
    array = array.copy()
    array[where] = value
    return array
