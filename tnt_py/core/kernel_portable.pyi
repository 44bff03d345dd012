"""Every target's module has this interface."""

import numpy as np
from numpy.typing import NDArray

from tnt_py.core.curves import Curves
from tnt_py.core.recoded import Columns

class Searcher:
    def __init__(
        self,
        columns: Columns,
        curves: Curves,
        units: NDArray[np.int32],
        floors: NDArray[np.float64],
    ) -> None: ...
    def watch(self, stop: NDArray[np.int32]) -> None: ...
    def weigh(self, weights: NDArray[np.float64]) -> None: ...
    @property
    def rearrangements(self) -> int: ...
    @property
    def status(self) -> tuple[int, int, float, bool]: ...
    @property
    def tolerance(self) -> float: ...
    def held(self) -> tuple[NDArray[np.int32], list[int], NDArray[np.float64]]: ...
    def steps(self, trees: NDArray[np.int32]) -> NDArray[np.float64]: ...
    def supported(self, trees: NDArray[np.int32], rule: int) -> NDArray[np.bool_]: ...
    def breaking_costs(
        self, trees: NDArray[np.int32], swapping: int, margin: float
    ) -> NDArray[np.float64]: ...
    def neighbours(
        self, tree: NDArray[np.int32], swapping: int, margin: float
    ) -> list[tuple[NDArray[np.int32], float]]: ...
    def replicate(self, seed: int, swapping: int, hold: int, rule: int, margin: float) -> None: ...
    def estimate_consensus(
        self, seed: int, starts: int, cycles: int, percent: int, hold: int
    ) -> tuple[NDArray[np.int32], NDArray[np.bool_]]: ...
    def swap(
        self,
        trees: NDArray[np.int32],
        swapping: int,
        capacity: int,
        rule: int,
        margin: float,
        multiple: bool,
        until_full: bool,
    ) -> None: ...
