"""A script that pickles a .mat file's count of values and, if that is within the limit, its variables.

SciPy's reader can crash on a damaged file, so it has a process of its own. Usage: matlab_child.py FILE MOST_VALUES
"""

import math
import pickle
import sys

from scipy.io import loadmat, whosmat

if __name__ == "__main__":
    path, most = sys.argv[1], int(sys.argv[2])
    count = sum(math.prod(shape) for _, shape, _ in whosmat(path))
    pickle.dump((count, loadmat(path, simplify_cells=True) if count <= most else {}), sys.stdout.buffer)
