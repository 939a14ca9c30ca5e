"""A Kalman filter with Rauch-Tung-Striebel smoothing, for a track with gaps."""

import numpy as np


def smooth_track(times: np.ndarray, positions: np.ndarray, agility: float) -> np.ndarray:
    """Estimate true positions from noisy ones, taking each coordinate to move at a slowly changing velocity.

    times: [n] increasing seconds, at any spacing. positions: [n, coordinates]. Returns [n, coordinates].
    agility: the spread of the velocity's change in one second, in units of the measurement's error.
    """
    state = np.stack([positions[0], np.zeros_like(positions[0])])
    covariance = np.diag([1.0, agility**2])  # shared by all coordinates
    steps = []
    for gap, position in zip(np.diff(times), positions[1:], strict=True):
        motion = np.array([[1, gap], [0, 1]])
        drift = agility**2 * np.array([[gap**3 / 3, gap**2 / 2], [gap**2 / 2, gap]])
        predicted, spread = motion @ state, motion @ covariance @ motion.T + drift
        steps.append((state, predicted, covariance @ motion.T @ np.linalg.inv(spread)))
        gain = spread[:, :1] / (spread[0, 0] + 1)
        state, covariance = predicted + gain * (position - predicted[0]), spread - gain * spread[0]

    track = [state[0]]
    for filtered, predicted, hindsight in reversed(steps):
        state = filtered + hindsight @ (state - predicted)
        track.append(state[0])
    return np.array(track[::-1])
