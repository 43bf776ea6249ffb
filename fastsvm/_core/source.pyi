from fastsvm._runtime.arrays import Array, Floats, Indices

class Source:
    def block_array(self, rows: Indices, targets: Indices, precise: bool, repeated: bool = False) -> Array: ...
    def apply_array(
        self, rows: Indices, weights: Floats, targets: Indices, precise: bool, repeated: bool = False
    ) -> Floats: ...
