import numpy as np
from numpy.typing import NDArray

def renumber(
    parents: NDArray[np.int32], n_taxa: int
) -> tuple[NDArray[np.int32], NDArray[np.int32]]: ...
def contract(
    parents: NDArray[np.int32], n_taxa: int, kept: NDArray[np.uint8]
) -> NDArray[np.int32]: ...
def totals(
    parents: NDArray[np.int32], n_taxa: int, values: NDArray[np.int64]
) -> NDArray[np.int64]: ...
def enclosing(
    parents: NDArray[np.int32], other: NDArray[np.int32], n_taxa: int
) -> NDArray[np.int32]: ...
