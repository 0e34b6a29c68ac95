"""Tests the Fourier transforms, the mel filters, Det and the random ops."""

import numpy as np
import pytest

RANDOM = np.random.default_rng(11)
TOLERANCES = {np.float16: 2e-3, np.float32: 1e-6, np.float64: 1e-11}
FLOATS = list(TOLERANCES)


def noise(*shape, dtype=np.float32):
    return RANDOM.uniform(-1, 1, shape).astype(dtype)


def to_complex(x):
    return x.astype(np.float64) @ np.array([1, 1j])[: x.shape[-1]]


def to_parts(z, dtype):
    return np.stack([z.real, z.imag] if np.iscomplexobj(z) else [z], -1).astype(dtype)


def draw(made, *flags, **inputs):
    report = made.report("run", f"--output-dir={made.path.parent}/out", *flags, **inputs)
    return np.load(report["outputs"][0]["file"])


@pytest.mark.parametrize("length", [1, 2, 7, 12, 22, 45])
@pytest.mark.parametrize(
    "transform, inverse, onesided, parts",
    [("fft", 0, 0, 2), ("ifft", 1, 0, 1), ("rfft", 0, 1, 1), ("irfft", 1, 1, 2)],
)
def test_dft_pads_or_cuts_to_its_length(nodes, transform, inverse, onesided, parts, length):
    x = noise(2, 9, 3, parts)
    signal = to_complex(x).real if transform == "rfft" else to_complex(x)
    expected = to_parts(getattr(np.fft, transform)(signal, length, 1), np.float32)
    text = f"y = DFT <inverse = {inverse}, onesided = {onesided}> (x, length, axis)"
    nodes(text, length=length, axis=-3).check(x=x, expected=[expected], tolerance=1e-6)


@pytest.mark.parametrize("dtype", FLOATS)
def test_dft_of_a_large_prime_length(nodes, dtype):
    x = noise(3, 100_003, 2, dtype=dtype)
    expected = [to_parts(np.fft.fft(to_complex(x)), dtype)]
    made = nodes("y = DFT(x)")
    report = made.check("--threads=2", x=x, expected=expected, tolerance=10 * TOLERANCES[dtype])
    assert "reference_steps" not in report


def test_dft_of_empty_tensors(nodes):
    made = nodes("y = DFT(x, length)", length=4)
    made.check(x=noise(0, 3, 1), expected=[np.zeros((0, 4, 2), np.float32)])
    made.check(x=noise(2, 0, 1), expected=[np.zeros((2, 4, 2), np.float32)])


@pytest.mark.parametrize("parts, onesided", [((), 1), ((1,), 0), ((2,), 0)])
@pytest.mark.parametrize("length, step", [(20, 5), (21, 33), (400, 2**62)])
def test_stft(nodes, parts, onesided, length, step):
    x, window = noise(2, 3001, *parts), noise(length)
    signal = to_complex(x if parts else x[..., None])
    frames = [signal[:, at : at + length] for at in range(0, 3001 - length + 1, step)]
    spectra = np.fft.fft(np.stack(frames, 1) * window)
    expected = [to_parts(spectra[..., : length // 2 + 1 if onesided else length], np.float32)]
    made = nodes(f"y = STFT <onesided = {onesided}> (x, step, window)", step=step, window=window)
    report = made.check("--threads=3", "--check", x=x, expected=expected, tolerance=1e-6)
    assert "reference_steps" not in report


@pytest.mark.parametrize("filters, length, low, high", [(80, 400, 0, 8000), (13, 511, 300, 3400)])
def test_mel_weight_matrix(nodes, filters, length, low, high):
    numbers = dict(n=filters, length=length, rate=16000, low=np.float32(low), high=np.float32(high))
    nodes("y = MelWeightMatrix(n, length, rate, low, high)", inputs="", **numbers).check()


@pytest.mark.parametrize("dtype", FLOATS)
@pytest.mark.parametrize("shape", [(2, 3, 7, 7), (1, 1), (2, 0, 0), (0, 3, 3)])
def test_det(nodes, shape, dtype):
    x = noise(*shape, dtype=dtype)
    expected = np.asarray(np.linalg.det(x.astype(np.float64)), dtype)
    nodes("y = Det(x)").check(x=x, expected=[expected], tolerance=TOLERANCES[dtype])


def test_det_of_matrices_without_a_first_pivot(nodes):
    x = np.float32([[[0, 2], [3, 0]], [[0, 1], [0, 2]], [[0, 1], [np.nan, 2]]])
    nodes("y = Det(x)").check(x=x, expected=[np.float32([-6, 0, np.nan])])


@pytest.mark.parametrize(
    "text, shape, message",
    [
        ("DFT(x)", (4, 3), "must be 1 or 2"),
        ("DFT(x, zero)", (4, 1), "'dft_length' is 0"),
        ("DFT(x, huge)", (4, 1), "must be at most"),
        ("DFT(x, , one)", (4, 1), "the last axis"),
        ("DFT <onesided = 1> (x)", (4, 2), "takes real"),
        ("STFT(x, zero)", (1, 8, 1), "'frame_step' is 0"),
        ("STFT(x, one, window)", (1, 2, 1), "does not fit"),
        ("STFT(x, one, window, one)", (1, 8, 1), "'window' has the shape"),
        ("MelWeightMatrix(one, one, one, window, window)", (1,), "one finite number"),
        ("Det(x)", (2, 3), "not square"),
        ("RandomNormalLike <dtype = 7> (x)", (1,), "must be a float"),
        ("RandomUniform <shape = [-1]> ()", (1,), "negative extent"),
        ("Multinomial(x)", (2, 0), "no class"),
        ("Multinomial <sample_size = -1> (x)", (2, 2), "'sample_size' is -1"),
    ],
)
def test_bad_operands(nodes, text, shape, message):
    made = nodes(f"y = {text}", zero=0, one=1, huge=2**40, window=noise(3))
    assert message in made.error("run", x=noise(*shape))


def test_normal_numbers_have_their_distribution(nodes):
    made = nodes("y = RandomNormal <shape = [200001], mean = 3.0, scale = 2.0> ()", inputs="")
    y = (draw(made, "--seed=1") - 3) / 2
    quantiles = {-3: 0.00135, -1: 0.15866, 0: 0.5, 0.5: 0.69146, 2: 0.97725}
    for bound, share in quantiles.items():
        assert abs((y < bound).mean() - share) < 5 * np.sqrt(share * (1 - share) / y.size)
    for power in [1, 2]:
        assert abs(np.corrcoef(y[1:] ** power, y[:-1] ** power)[0, 1]) < 0.012


@pytest.mark.parametrize("dtype", FLOATS)
def test_uniform_numbers_stay_below_their_upper_bound(nodes, dtype):
    made = nodes("y = RandomUniformLike <low = -1.0, high = 3.0> (x)")
    y = draw(made, "--seed=1", x=np.zeros((100, 1000), dtype))
    assert (y.dtype, y.shape) == (dtype, (100, 1000))
    assert y.min() >= -1 and y.max() < 3
    np.testing.assert_allclose(np.histogram(y, 4, (-1, 3))[0] / y.size, 0.25, atol=0.01)


@pytest.mark.parametrize("dtype", FLOATS)
def test_bernoulli(nodes, dtype):
    x = np.tile(dtype([0, 0.25, 1, np.nan]), (40_000, 1))
    y = draw(nodes("y = Bernoulli <dtype = 9> (x)"), "--seed=1", x=x)
    assert y.dtype == bool and (y[:, [0, 2, 3]] == [0, 1, 0]).all()
    assert abs(y[:, 1].mean() - 0.25) < 0.01


@pytest.mark.parametrize("dtype", FLOATS)
def test_multinomial(nodes, dtype):
    inf = np.inf
    x = dtype([[-inf, 0, np.log(3)], [9000, 9000, np.nan], [inf, 0, inf], [-inf, -inf, -inf]])
    y = draw(nodes("y = Multinomial <sample_size = 40000> (x)"), "--seed=1", x=x)
    shares = np.array([np.bincount(row, minlength=3) for row in y]) / 40_000
    expected = np.array([[0, 0.25, 0.75], [0.5, 0.5, 0], [0.5, 0, 0.5], [1 / 3] * 3])
    assert y.dtype == np.int32
    np.testing.assert_allclose(shares, expected, rtol=0.05)


@pytest.mark.parametrize("op", ["RandomNormalLike", "RandomUniformLike"])
def test_only_the_seed_and_the_run_decide_the_numbers(nodes, op):
    made, x = nodes(f"r = {op}(x) s = Add(r, x) y = Neg(s)"), noise(301, 333)
    first = draw(made, "--seed=5", "--threads=1", x=x)
    for flag in ["--threads=3", "--memory=dynamic", "--goal=memory", "--without=fusion", "--check"]:
        np.testing.assert_array_equal(draw(made, "--seed=5", flag, x=x), first)
    others = [
        draw(made, *flags, x=x) for flags in [["--seed=6"], ["--seed=5", "--repeat=2"], [], []]
    ]
    assert len({each.tobytes() for each in [first, *others]}) == 5
    made.convert("convert", "graph.binpb")
    np.testing.assert_array_equal(draw(made, "--seed=5", x=x), first)


def test_a_node_s_own_seed_comes_first(nodes):
    draws = [f"r{i} = RandomNormal <shape = [1, 9], seed = {i // 2}.0> ()" for i in range(3)]
    made = nodes(" ".join(draws) + " y = Concat <axis = 0> (r0, r1, r2)", inputs="")
    y = draw(made)
    assert (y[0] == y[1]).all() and (y[0] != y[2]).all()
    np.testing.assert_array_equal(draw(made, "--seed=3"), y)
    assert (draw(made, "--repeat=2") != y).all()
    made.convert("plan", "plan.binpb")
    np.testing.assert_array_equal(draw(made), y)


@pytest.mark.parametrize("seed", ["", ", seed = 2.0"])
def test_equal_nodes_and_a_loop_s_trips_draw_different_numbers(nodes, seed):
    text = f"""
        a = RandomNormal <shape = [1, 4]> ()
        b = RandomNormal <shape = [1, 4]> ()
        c = Loop(trips, yes) <body = trip (int64 i, bool go) => (bool more, float[4] r) {{
            more = Identity(go)
            r = RandomNormal <shape = [4]{seed}> ()
        }}>
        y = Concat <axis = 0> (a, b, c)"""
    y = draw(nodes(text, inputs="", trips=3, yes=True), "--seed=1")
    assert np.unique(y).size == 20


def test_a_shape_that_depends_on_random_numbers_is_found_in_the_run(nodes):
    text = """
        kept = Bernoulli <dtype = 9> (half)
        places = NonZero(kept)
        late = RandomUniformLike <dtype = 1> (places)
        early = RandomUniform <shape = [1, 100]> ()
        y = Concat <axis = 1> (early, late)"""
    made = nodes(text, inputs="", half=np.full(400, 0.5, np.float32))
    draws = [draw(made, f"--seed={seed}") for seed in range(4)]
    assert len({y.size for y in draws}) > 1
    assert all((y[0, :100] != y[0, 100:200]).all() for y in draws)
