"""The smooth reference line of a route, built from the centre lines of consecutive lanes."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from scipy.ndimage import gaussian_filter1d

from simbridge.world.road.opendrive.carriageways import Points

Metres = NDArray[np.float64]

_SAMPLE_SPACING_M = 0.5
_SMOOTHING_SIGMA_M = 1.5  # Removes the kinks of a surveyed road, and preserves turns at junctions.
_TIGHT_CURVATURE_PER_M = 1 / 50


@dataclass(frozen=True)
class ReferenceLine:
    """A polyline with the arc length and the unit tangent of each point."""

    s_m: Metres
    points: Points
    tangents: Points
    closed: bool

    @property
    def length_m(self) -> float:
        return float(self.s_m[-1])

    def interpolate_pose(self, s_m: Metres) -> tuple[Points, Points]:
        """Return the points and unit tangents at `s_m`. An open line is extrapolated linearly."""
        bounded_s_m = s_m % self.length_m if self.closed else np.clip(s_m, 0.0, self.length_m)
        tangents = np.interp(bounded_s_m, self.s_m, self.tangents)
        tangents /= np.abs(tangents)
        extrapolation_m = 0.0 if self.closed else s_m - bounded_s_m
        return np.interp(bounded_s_m, self.s_m, self.points) + extrapolation_m * tangents, tangents

    def project_points(self, points: Points, initial_s_m: Metres) -> tuple[Metres, Metres]:
        """Return (s_m, d_m) of `points`. `initial_s_m` selects the branch where the line crosses itself."""
        s_m = initial_s_m
        for _ in range(8):
            origins, tangents = self.interpolate_pose(s_m)
            local_points = (points - origins) / tangents
            s_m = s_m + local_points.real
            if np.abs(local_points.real).max() < 0.02:
                break
        return s_m, local_points.imag


def build_reference_line(centres: list[Points], closed: bool) -> tuple[ReferenceLine, list[Metres]]:
    """Join the polylines `centres` into one smooth line, which is a loop if `closed`.

    Returns:
        The line and, for each of `centres`, the approximate s of its points.
    """
    polylines = _remove_lateral_jumps(centres)
    points = np.concatenate([*polylines, polylines[0][:1]] if closed else polylines)
    tangents = np.concatenate([*map(_compute_tangents, polylines), _compute_tangents(polylines[0])[:1]])
    tangents = tangents[: len(points)]
    local_steps = np.diff(points) / tangents[:-1]
    raw_s_m = np.concatenate([[0.0], np.cumsum(local_steps.real)])  # Decreases where polylines overlap.
    if closed:  # Distribute the lateral closure error over the lap.
        lap_fractions = np.append(raw_s_m[:-1] / raw_s_m[-1], 0.0)
        points = points + 1j * tangents * local_steps[-1].imag * lap_fractions
    is_monotonic = raw_s_m >= np.maximum.accumulate(raw_s_m)
    uniform_s_m = np.linspace(0.0, raw_s_m[-1], int(raw_s_m[-1] / _SAMPLE_SPACING_M) + 2)
    resampled = np.interp(uniform_s_m, raw_s_m[is_monotonic], points[is_monotonic])
    smoothed_points, smoothed_tangents = _smooth_polyline(resampled, closed)
    s_m = np.concatenate([[0.0], np.cumsum(np.abs(np.diff(smoothed_points)))])
    split_indices = np.cumsum([len(polyline) for polyline in polylines])
    centre_s_m = np.split(np.interp(raw_s_m, uniform_s_m, s_m), split_indices)
    return ReferenceLine(s_m, smoothed_points, smoothed_tangents, closed), centre_s_m[:-1]


def _compute_tangents(polyline: Points) -> Points:
    return np.exp(1j * np.angle(np.gradient(polyline)))


def _remove_lateral_jumps(centres: list[Points]) -> list[Points]:
    """Offset each of `centres` laterally to continue the previous one, as after a switch to another lane."""
    polylines = [centres[0]]
    for centre in centres[1:]:
        tangents = _compute_tangents(centre)
        offset_m = ((polylines[-1][-1] - centre[0]) / tangents[0]).imag
        # An offset curve would self-intersect in a tight turn, so the offset decays there.
        turns_rad = np.abs(np.angle(tangents[1:] / tangents[:-1]))
        excess_rad = np.cumsum(np.maximum(turns_rad - _TIGHT_CURVATURE_PER_M * np.abs(np.diff(centre)), 0.0))
        polylines.append(centre + 1j * tangents * offset_m * np.exp(-2 * np.append(0.0, excess_rad)))
    return polylines


def _smooth_polyline(points: Points, closed: bool) -> tuple[Points, Points]:
    """Return the uniformly spaced `points` after Gaussian smoothing, and their unit tangents."""
    sigma = _SMOOTHING_SIGMA_M / _SAMPLE_SPACING_M
    padding = int(4 * sigma) + 2
    if closed:
        padded = np.pad(points[:-1], (padding, padding + 1), mode="wrap")
    else:
        padded = np.pad(points, padding, mode="reflect", reflect_type="odd")
    smoothed = gaussian_filter1d(padded, sigma)
    return smoothed[padding:-padding], _compute_tangents(smoothed)[padding:-padding]
