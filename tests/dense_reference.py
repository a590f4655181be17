"""Reference implementations of the KKT conditions, with dense matrices and the documented objectives."""

import numpy as np


def to_unit_columns(X):
    X = np.asarray(X, float)
    X = X - X.mean(axis=0)
    return X / np.linalg.norm(X, axis=0)


def get_partial_correlations(model):
    return model.partial_correlation_.toarray()


def compute_violation(gradient, values, penalty):
    """Return the largest violation of ``gradient + penalty * sign(values) = 0`` off the diagonal."""
    penalty = np.minimum(penalty, 1e300)
    excess = np.where(values != 0, abs(gradient + penalty * np.sign(values)), abs(gradient) - penalty)
    return excess[~np.eye(len(values), dtype=bool)].max()


def evaluate_space_round(X, rho, sigma, w, penalty, ridge=0.0):
    """Return one round's KKT violation, and the next sigma."""
    X, ratio = to_unit_columns(X), np.sqrt(sigma[None, :] / sigma[:, None])
    residuals = X - X @ (rho * ratio).T
    half, curvature = -w[:, None] * ratio * (residuals.T @ X), w[:, None] * ratio**2
    gradient = half + half.T + ridge * (curvature + curvature.T) * rho
    return compute_violation(gradient, rho, penalty), len(X) / (len(X) - 1) / (residuals**2).sum(axis=0)


def compute_space_violation(fit_with_rounds, X, penalty, weights="degree", ridge=0.0):
    """Return the largest violation over three rounds, with sigma and the weights computed independently."""
    sigma = w = np.ones(X.shape[1])
    max_violation = 0.0
    for rounds in (1, 2, 3):
        rho = get_partial_correlations(fit_with_rounds(rounds))
        violation, sigma = evaluate_space_round(X, rho, sigma, w, penalty, ridge)
        max_violation, d = max(max_violation, violation), (rho != 0).sum(axis=1) + 1
        w = {"equal": w, "variance": sigma, "degree": (d + d.max()) / (d + d.max()).mean()}[weights]
    return max_violation


def compute_concord_violation(X, K, penalty):
    product = np.corrcoef(X, rowvar=False) @ K
    return max(compute_violation(product + product.T, K, penalty), abs(np.diag(product) - 1 / np.diag(K)).max())


def compute_glasso_violation(X, K, penalty):
    gradient = np.corrcoef(X, rowvar=False) - np.linalg.inv(K)
    return max(compute_violation(gradient, K, penalty), abs(np.diag(gradient)).max())
