"""The surface that vehicles stand on: a mesh, which need not follow the road's waypoints."""

import functools
import json
import subprocess
from pathlib import Path

import numpy as np

_CELL_M = 16.0
_MAX_OVERHANG_M = 0.5  # Closes the cracks between quads, and between roads.
_MAX_STEP_UP_M = 1.0


class Ground:
    def __init__(self, client_python, opendrive, chunk_length_m=None):
        """A generated road, which has a `chunk_length_m`, has no terrain beside it. A town has 20 m of it.

        Raises `CalledProcessError` for a road on which CARLA's parser or mesher crashes.
        """
        self._margin_m = 0.3 if chunk_length_m else 20.0
        command = [client_python, "-I", Path(__file__).with_name("mesher.py")]
        if chunk_length_m:
            command.append(str(chunk_length_m))
        result = subprocess.run(command, input=opendrive.encode(), capture_output=True, check=True)
        strips = [np.reshape(strip, (-1, 2, 3)) for strip in json.loads(result.stdout) if len(strip) > 1]
        # For each quad, the centre and the half-width at its start and at its end.
        centers = [strip.mean(axis=1) for strip in strips]
        half_widths = [np.linalg.norm(strip[:, 0] - strip[:, 1], axis=1) / 2 for strip in strips]
        self._starts = np.concatenate([each[:-1] for each in centers])
        self._steps = np.concatenate([np.diff(each, axis=0) for each in centers])
        self._half_widths_m = np.concatenate([np.column_stack([each[:-1], each[1:]]) for each in half_widths])
        self._get_nearby_quads = functools.cache(self._find_nearby_quads)

    def _find_nearby_quads(self, column, row):
        lengths_m = np.maximum(np.hypot(*self._steps[:, :2].T), 1e-6)
        offsets_m = self._starts[:, :2] + self._steps[:, :2] / 2 - (_CELL_M * column, _CELL_M * row)
        radii_m = lengths_m / 2 + self._half_widths_m.max(axis=1) + self._margin_m + _CELL_M
        quads = np.column_stack([self._starts, self._steps, lengths_m, self._half_widths_m])
        return quads[np.hypot(*offsets_m.T) < radii_m].tolist()

    def find_height_m(self, location):
        """Return the height of the surface that supports `location`, or None if there is none."""
        x_m, y_m, z_m = location
        hits = []
        for x0, y0, z0, dx, dy, dz, length_m, start_half_m, end_half_m in self._get_nearby_quads(
            round(x_m / _CELL_M), round(y_m / _CELL_M)
        ):
            along_m = ((x_m - x0) * dx + (y_m - y0) * dy) / length_m
            if -_MAX_OVERHANG_M < along_m < length_m + _MAX_OVERHANG_M:
                fraction = along_m / length_m
                across_m = abs((y_m - y0) * dx - (x_m - x0) * dy) / length_m
                outside_m = across_m - (start_half_m + fraction * (end_half_m - start_half_m))
                height_m = z0 + fraction * dz
                if outside_m < self._margin_m and height_m < z_m + _MAX_STEP_UP_M:
                    hits.append((max(outside_m, 0.0), abs(z_m - height_m), height_m))
        return min(hits)[2] if hits else None
