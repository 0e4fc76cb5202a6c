import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn import decomposition

import grl_impl as grl
from grl_spec.errors import InputError

RNG = np.random.default_rng(10)
Z, X = RNG.normal(size=(50, 3)), RNG.normal(size=(7, 3))


def test_kernel_pca_agrees_with_scikit_learn():
    ours, theirs = grl.KernelPCA(grl.RBF(), Z, 4), decomposition.KernelPCA(4, kernel="rbf", gamma=0.5).fit(Z)
    assert_allclose(ours(X), theirs.transform(X), atol=1e-12)
    assert_allclose(ours.variances, ours(Z).var(axis=0))


def test_with_a_linear_kernel_it_is_pca_and_extra_directions_are_zero():
    components = grl.KernelPCA(grl.Linear(), Z + 10, 5)
    assert_allclose(components.variances, [*np.linalg.eigvalsh(np.cov(Z.T, bias=True))[::-1], 0, 0])
    assert_array_equal(components(X)[:, 3:], 0)
    assert_array_equal(grl.KernelPCA(grl.RBF(), np.ones((4, 3)))(X), 0)


def test_rings_are_told_apart():
    angles, ring = np.linspace(0, 4 * np.pi, 160, endpoint=False), np.repeat([0, 1], 80)
    points = (1 + 2 * ring)[:, None] * np.column_stack([np.cos(angles), np.sin(angles)])
    assert_array_equal(grl.spectral_clusters(grl.RBF(0.3), points, 2), ring)


@pytest.mark.parametrize("kernel", [grl.RBF(), grl.Wendland(3)], ids=["connected", "disconnected"])
@pytest.mark.parametrize("sizes", [[9], [30, 5, 12], [1, 1], [4] * 7])
def test_the_number_of_separate_blobs_is_found(kernel, sizes):
    labels = np.repeat(range(len(sizes)), sizes)
    points = 6 * labels[:, None] + 0.2 * RNG.normal(size=(len(labels), 2))
    assert_array_equal(grl.spectral_clusters(kernel, points), labels)


def test_equal_points_are_never_parted():
    assert grl.spectral_clusters(grl.RBF(), [0, 0, 5, 0, 5], count=4).tolist() == [0, 0, 1, 0, 1]


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: grl.KernelPCA(grl.RBF(), X, 8), "only 7 points"),
        (lambda: grl.KernelPCA(grl.RBF(), X)([[1, 2]]), "X has dimension 2"),
        (lambda: grl.spectral_clusters(grl.RBF(), []), "only 0 points"),
        (lambda: grl.spectral_clusters(grl.RBF(), X, 0), "count is 0"),
        (lambda: grl.spectral_clusters(grl.Linear(), [1, -1], 2), r"k\(points\[0\], points\[1\]\) is -1"),
    ],
)
def test_bad_input(call, message):
    with pytest.raises(InputError, match=message):
        call()


def test_a_large_set_keeps_every_copy_of_a_repeated_eigenvalue():
    """Five equal clusters, far apart, give the eigenvalue 1 five times."""
    cluster = np.random.default_rng(0).normal(size=(100, 2)) / 4
    points = np.concatenate([cluster + 100 * k for k in range(5)])
    assert grl.spectral_clusters(grl.RBF(), points, 5).tolist() == np.arange(5).repeat(100).tolist()
    centring = np.eye(500) - 1 / 500
    wanted = np.linalg.eigvalsh(centring @ grl.RBF()(points) @ centring)[:-7:-1] / 500
    assert grl.KernelPCA(grl.RBF(), points, 6).variances == pytest.approx(wanted, rel=1e-10)


def test_more_clusters_than_are_guessed_give_the_most_and_none_is_split():
    points = 100.0 * np.arange(25).repeat(10) + np.random.default_rng(0).normal(0, 0.1, 250)
    labels = grl.spectral_clusters(grl.RBF(), points).reshape(25, 10)
    assert labels.max() + 1 == 20 and (labels == labels[:, :1]).all()
