"""Predicts the time of untried configurations from the tried ones, with a Gaussian process."""

import json
import math
import os

import numpy as np

from etl.clblast.distance import log_scale

K = json.loads(os.environ.get("K", "{}"))
# Per kernel, the tile of a work-group and its threads, in each of the two dimensions.
_TILINGS = {"Xgemm": ("MWG", "NWG", "MDIMC", "NDIMC"), "XgemmDirect": ("WGD", "WGD", "MDIMCD", "NDIMCD")}
_erf = np.vectorize(math.erf)


def _coordinates(space, configurations):
    logs = log_scale(configurations)
    if space.kernel not in _TILINGS or not K.get("der", 1):
        return logs
    m, n, threads_m, threads_n = (logs[:, space.names.index(name)] for name in _TILINGS[space.kernel])
    return np.column_stack([logs, m - threads_m, n - threads_n, threads_m + threads_n, m + n - threads_m - threads_n])


def _apart(one, other):
    return sum(np.abs(one[:, [axis]] - other[:, axis]) for axis in range(one.shape[1]))


def most_promising(space, costs, candidates, votes, number):
    tried = list(costs)
    x = _coordinates(space, [*tried, *candidates])
    n = len(tried)
    ok = [c for c in costs.values() if c]
    y = np.log([costs[t] or max(ok) for t in tried])
    w = K.get("warp", "clip")
    if w == "clip":
        y = np.minimum(y, np.median(y)) if np.median(y) > y.min() else y
    if w == "speed":
        y = -np.exp(y.min() - y)
    if w == "speed2":
        y = -np.exp(2 * (y.min() - y))
    if w == "rank":
        y = y.argsort().argsort().astype(float)
    y = (y - y.mean()) / (y.std() or 1)
    v = _coordinates(space, list(votes))
    wt = np.array(list(votes.values()))
    wt = wt / wt.sum()
    prior = sum(np.log(((x[:, [a]] == v[:, a]) @ wt) + 0.05) for a in range(x.shape[1]))
    prior = (prior - prior[:n].mean()) / (prior.std() or 1)
    L = K.get("L", 1) * x.shape[1]
    if K.get("ard"):
        x = x / np.maximum(np.sqrt(wt @ (v - wt @ v) ** 2), 0.5) * 0.8

    def k(a, b):
        return np.exp(-_apart(x[a], x[b]) / L) + K.get("pv", 0.1) * np.outer(prior[a], prior[b]) + K.get("c", 1)

    m0 = -K.get("pm", 0.3) * prior
    A, B = slice(0, n), slice(n, None)
    C = np.linalg.cholesky(k(A, A) + K.get("noise", 0.003) * np.eye(n))
    V = np.linalg.solve(C, k(A, B))
    z = np.linalg.solve(C, y - m0[A])
    mean = m0[B] + V.T @ z
    var = 1 + K.get("pv", 0.1) * prior[B] ** 2 + K.get("c", 1) - (V * V).sum(0)
    sd = np.sqrt(np.maximum(var, 1e-9) * (z @ z / n)) * K.get("ex", 1)
    g = (y.min() - mean) / sd
    ei = sd * (g * (1 + _erf(g / 2**0.5)) / 2 + np.exp(-g * g / 2) / (2 * math.pi) ** 0.5)
    return [candidates[i] for i in np.argsort(-ei)[:number]]
