"""LayerNorm and RMSNorm with their fusions.

LayerNorm works on each row less its first element, the pivot. Sums then stay small however far the row is from
zero, and a constant row gives exact zeros.
"""

import triton
import triton.language as tl
from triton.language.extra.cuda import gdc_launch_dependents, gdc_wait

from tilebook.kernels.rows.kernel import first_columns, own_rows, rms_apply, rms_rstd, row_max, row_starts, row_sum
from tilebook.kernels.rows.quantize_kernel import to_fp8
from tilebook.kernels.rows.rowwise_kernel import scale_for, scaled_to_fp8

# The variance comes from the same pass as the mean unless the pivot's squared distance from the mean is more than
# this many variances. Up to there, the subtraction of the two loses at most 4 of fp32's 24 bits.
FAR_PIVOT = tl.constexpr(15.0)


@triton.jit
def _prefetch(vector: tl.tensor, length: tl.tensor, SPAN: tl.constexpr) -> None:
    """Into L2, which is coherent: this is safe even while the kernel in front still writes the vector."""
    step: tl.constexpr = 256 // vector.dtype.element_ty.primitive_bitwidth  # a sector of 32 bytes
    if length > 0:
        at = vector + tl.minimum(tl.arange(0, (SPAN + step - 1) // step) * step, length - 1)
        tl.inline_asm_elementwise("prefetch.global.L2 [$1]; mov.b32 $0, 0;", "=r,l", [at], tl.int32, False, 1)


@triton.jit
def _add(x: tl.tensor, residual: tl.tensor) -> tl.tensor:
    """Rounded to the input's type, so that the norm is that of the two ops run apart."""
    return (x.to(tl.float32) + residual.to(tl.float32)).to(x.dtype)


@triton.jit
def _read(inputs: tl.tuple, columns: tl.tensor, n: tl.tensor, ADD: tl.constexpr, EVICT: tl.constexpr) -> tl.tensor:
    x, residual = inputs
    policy: tl.constexpr = "evict_first" if EVICT else ""
    values = tl.load(x + columns, columns < n, 0.0, eviction_policy=policy)
    if ADD:
        values = _add(values, tl.load(residual + columns, columns < n, 0.0, eviction_policy=policy))
    return values


@triton.jit
def _pivot(inputs: tl.tuple, STEP: tl.constexpr) -> tl.tensor:
    x, residual = inputs
    pivot = 0.0
    if STEP.norm == "layernorm":
        pivot = (_add(tl.load(x), tl.load(residual)) if STEP.add else tl.load(x)).to(tl.float32)
    return pivot


@triton.jit
def _read_affine(affine: tl.tuple, columns: tl.tensor, STEP: tl.constexpr) -> tl.tuple:
    weight, weight_length, bias, bias_length = affine
    gamma = tl.load(weight + columns, columns < weight_length, 1.0)
    return gamma, tl.load(bias + columns, columns < bias_length, 0.0) if STEP.norm == "layernorm" else gamma


@triton.jit
def _normalize(shifted: tl.tensor, mean: tl.tensor, rstd: tl.tensor, affine: tl.tuple, STEP: tl.constexpr) -> tl.tensor:
    gamma, beta = affine
    if STEP.norm == "layernorm":
        result = rms_apply(shifted - mean, rstd, gamma) + beta.to(tl.float32)
    else:
        result = rms_apply(shifted, rstd, gamma.to(tl.float32) + 1.0 if STEP.offset else gamma)
    return result


@triton.jit
def _write(
    result: tl.tensor, targets: tl.tuple, scale: tl.tensor, columns: tl.tensor, n: tl.tensor, STEP: tl.constexpr
) -> tl.tensor:
    """Writes one piece under the row's scale, or under those of its blocks, which it then returns."""
    out = targets[0]
    if STEP.keep:
        tl.store(targets[1] + columns, result, columns < n)
    if STEP.quantize == "block":
        quantized, scale = to_fp8(tl.reshape(result, (result.numel // 128, 128)))
        result = tl.reshape(quantized, result.shape)
    elif STEP.quantize != "":
        result = scaled_to_fp8(result, scale)
    tl.store(out + columns, result, columns < n)
    return scale


@triton.jit
def _write_scales(scale: tl.tensor, target: tl.tuple, first: tl.tensor, n: tl.tensor, ROWS: tl.constexpr) -> None:
    """Those of the piece that starts at the column `first`."""
    scales, k_stride, m = target
    per_row: tl.constexpr = scale.numel // ROWS
    at = tl.arange(0, scale.numel)
    row, k_block = tl.program_id(0) * ROWS + at // per_row, first // 128 + at % per_row
    tl.store(scales + k_block.to(tl.int64) * k_stride + row, scale, (row < m) & (k_block * 128 < n))


@triton.jit
def _write_row_scale(sizes: tl.tensor, rstd: tl.tensor, target: tl.tuple, ROWS: tl.constexpr) -> tl.tensor:
    """`sizes` are those of the results before `rstd`, so a loop can gather them in its first pass."""
    scales, _, m = target
    scale = scale_for(row_max(sizes) * rstd)
    tl.store(scales + own_rows(m, ROWS), scale)
    return scale


@triton.jit
def _mean_and_variance(sums: tl.tensor, squares: tl.tensor, inverse_n: tl.tensor) -> tl.tuple:
    """Of one row. Joined, the two sums cross the warps in one exchange."""
    mean, mean_square = tl.split(tl.sum(tl.join(sums, squares), 0) * inverse_n)
    return mean, mean_square - mean * mean


@triton.jit
def _variance_about(mean: tl.tensor, pieces: tl.tuple, in_last: tl.tensor, inverse_n: tl.tensor) -> tl.tensor:
    centered = tl.where(in_last, pieces[len(pieces) - 1] - mean, 0.0)
    squares = centered * centered
    for i in tl.static_range(len(pieces) - 1):
        centered = pieces[i] - mean
        squares += centered * centered
    return row_sum(squares) * inverse_n


@triton.jit
def _held(
    inputs: tl.tuple,
    affine: tl.tuple,
    outputs: tl.tuple,
    n: tl.tensor,
    inverse_n: tl.tensor,
    eps: tl.tensor,
    STEP: tl.constexpr,
    CONFIG: tl.constexpr,
    PIECES: tl.constexpr,
    AHEAD: tl.constexpr,
) -> tl.tuple:
    """The compiler moves no load ahead of a store, so the order here decides both latency and registers."""
    BLOCK: tl.constexpr = CONFIG.block
    targets, summed, scales_target, scale = outputs
    columns = first_columns(BLOCK, CONFIG.rows)
    in_last = columns + (PIECES - 1) * BLOCK < n  # only the last piece can hang over the row's end
    weights: tl.tuple = ()
    if CONFIG.early:
        for i in tl.static_range(PIECES):
            weights += (_read_affine(affine, columns + i * BLOCK, STEP),)
        if AHEAD:
            gdc_wait()
        else:
            tl.debug_barrier()  # no load crosses it; otherwise ptxas puts these off until the row has arrived
    raw: tl.tuple = ()
    for i in tl.static_range(PIECES):
        raw += (_read(inputs, columns + i * BLOCK, n, STEP.add, CONFIG.evict),)
    pivot = _pivot(inputs, STEP)
    pieces: tl.tuple = ()
    for i in tl.static_range(PIECES):
        if STEP.add:
            tl.store(summed + (columns + i * BLOCK), raw[i], columns + i * BLOCK < n)
        piece = raw[i].to(tl.float32)
        if STEP.norm == "layernorm":
            piece = tl.where(in_last, piece - pivot, 0.0) if i == PIECES - 1 else piece - pivot
        pieces += (piece,)

    sums, squares = pieces[0], pieces[0] * pieces[0]
    for i in tl.static_range(1, PIECES):
        sums += pieces[i]
        squares += pieces[i] * pieces[i]
    if STEP.norm == "rmsnorm":
        mean = 0.0
    elif CONFIG.rows > 1:  # narrow rows stay within a warp, where a second pass costs less than asking who needs one
        mean = row_sum(sums) * inverse_n
        variance = _variance_about(mean, pieces, in_last, inverse_n)
    else:
        mean, variance = _mean_and_variance(sums, squares, inverse_n)
        if mean * mean > FAR_PIVOT * variance:
            variance = _variance_about(mean, pieces, in_last, inverse_n)
    rstd = tl.rsqrt(variance + eps) if STEP.norm == "layernorm" else rms_rstd(squares, inverse_n, eps)

    if STEP.quantize == "rowwise":
        sizes = tl.zeros_like(squares)
        for i in tl.static_range(PIECES):
            own = weights[i] if CONFIG.early else _read_affine(affine, columns + i * BLOCK, STEP)
            sizes = tl.maximum(sizes, tl.abs(_normalize(pieces[i], mean, 1.0, own, STEP)))
        scale = _write_row_scale(sizes, rstd, scales_target, CONFIG.rows)
    scales: tl.tuple = ()
    if not CONFIG.early:
        weights += (_read_affine(affine, columns, STEP),)
    for i in tl.static_range(PIECES):
        if not CONFIG.early and i + 1 < PIECES:  # one piece ahead
            weights += (_read_affine(affine, columns + (i + 1) * BLOCK, STEP),)
        result = _normalize(pieces[i], mean, rstd, weights[i], STEP)
        scales += (_write(result, targets, scale, columns + i * BLOCK, n, STEP),)
    if STEP.quantize == "block":  # last, because each change of layout is a barrier
        for i in tl.static_range(PIECES):
            _write_scales(scales[i], scales_target, i * BLOCK, n, CONFIG.rows)
    return pivot + mean, rstd


@triton.jit
def _looped(
    inputs: tl.tuple,
    affine: tl.tuple,
    outputs: tl.tuple,
    n: tl.tensor,
    inverse_n: tl.tensor,
    eps: tl.tensor,
    STEP: tl.constexpr,
    CONFIG: tl.constexpr,
) -> tl.tuple:
    BLOCK: tl.constexpr = CONFIG.block
    targets, summed, scales_target, scale = outputs
    columns, pivot = tl.arange(0, BLOCK), _pivot(inputs, STEP)
    zeros = tl.zeros((BLOCK,), tl.float32)
    sums, squares, sizes = zeros, zeros, zeros
    for first in range(0, n, BLOCK):
        piece = _read(inputs, first + columns, n, STEP.add, False).to(tl.float32)
        piece = tl.where(first + columns < n, piece - pivot, 0.0)
        sums += piece
        squares += piece * piece
        if STEP.quantize == "rowwise":
            weighted = _normalize(piece, 0.0, 1.0, _read_affine(affine, first + columns, STEP), STEP)
            sizes = tl.maximum(sizes, tl.abs(weighted))
    if STEP.norm == "layernorm":
        mean, variance = _mean_and_variance(sums, squares, inverse_n)
        if mean * mean > FAR_PIVOT * variance:
            squares = zeros
            for first in range(0, n, BLOCK):
                piece = _read(inputs, first + columns, n, STEP.add, False).to(tl.float32)
                piece = tl.where(first + columns < n, piece - pivot - mean, 0.0)
                squares += piece * piece
            variance = tl.sum(squares) * inverse_n
        rstd = tl.rsqrt(variance + eps)
    else:
        mean, rstd = 0.0, rms_rstd(squares, inverse_n, eps)
    if STEP.quantize == "rowwise":
        scale = _write_row_scale(sizes, rstd, scales_target, 1)

    for first in range(0, n, BLOCK):
        raw, own = (
            _read(inputs, first + columns, n, STEP.add, CONFIG.evict),
            _read_affine(affine, first + columns, STEP),
        )
        if STEP.add:
            tl.store(summed + (first + columns), raw, first + columns < n)
        result = _normalize(raw.to(tl.float32) - pivot, mean, rstd, own, STEP)
        scales = _write(result, targets, scale, first + columns, n, STEP)
        if STEP.quantize == "block":
            _write_scales(scales, scales_target, first, n, 1)
    return pivot + mean, rstd


@triton.jit
def tilebook_norm(
    x: tl.tensor,
    residual: tl.tensor,
    weight: tl.tensor,
    bias: tl.tensor,
    out: tl.tensor,
    summed: tl.tensor,
    scales: tl.tensor,
    extra: tl.tensor,
    rstds: tl.tensor,
    m: tl.tensor,
    n_vectors: tl.tensor,
    weight_vectors: tl.tensor,
    bias_vectors: tl.tensor,
    means_length: tl.tensor,
    rstds_length: tl.tensor,
    x_stride: tl.tensor,
    x_run: tl.tensor,
    x_gap: tl.tensor,
    residual_stride: tl.tensor,
    residual_run: tl.tensor,
    residual_gap: tl.tensor,
    scales_k_stride: tl.tensor,
    inverse_n: tl.tensor,
    eps: tl.tensor,
    STEP: tl.constexpr,
    CONFIG: tl.constexpr,
    PIECES: tl.constexpr,
    AHEAD: tl.constexpr,
    VECTOR: tl.constexpr,
    PDL: tl.constexpr,
) -> None:
    """An optional tensor that is absent has a length of 0.

    `extra` takes LayerNorm's means, or with `keep`, which only RMSNorm has, the result before it is quantised.
    With `AHEAD`, early weights are read before the kernel in front has ended.
    """
    if PDL:
        gdc_launch_dependents()  # first of all, so that the GEMM behind fetches its weights meanwhile
    row, n = own_rows(m, CONFIG.rows), n_vectors * VECTOR
    x = row_starts(x, row, x_stride, x_run, x_gap, VECTOR)
    if STEP.add:
        residual = row_starts(residual, row, residual_stride, residual_run, residual_gap, VECTOR)
    inputs, affine = (x, residual), (weight, weight_vectors * VECTOR, bias, bias_vectors * VECTOR)
    at = row.to(tl.int64) * n
    targets = (out + at, extra + at) if STEP.keep else (out + at,)
    scale = (
        tl.load(scales) if STEP.quantize == "static" else 0.0
    )  # a checkpoint's constant, so it is read before the wait
    outputs = targets, summed + at, (scales, scales_k_stride, m), scale
    if PDL and not AHEAD:
        if tl.program_id(0) == 0:  # in a server, weights have left L2 since the last step
            span: tl.constexpr = CONFIG.block * triton.next_power_of_2(PIECES)
            _prefetch(weight, weight_vectors * VECTOR, span)
            if STEP.norm == "layernorm":
                _prefetch(bias, bias_vectors * VECTOR, span)
        gdc_wait()

    if CONFIG.loop:
        mean, rstd = _looped(inputs, affine, outputs, n, inverse_n, eps, STEP, CONFIG)
    else:
        mean, rstd = _held(inputs, affine, outputs, n, inverse_n, eps, STEP, CONFIG, PIECES, PDL and AHEAD)
    if (means_length | rstds_length) != 0:
        if STEP.norm == "layernorm":
            tl.store(extra + row, mean, row < means_length)
        tl.store(rstds + row, rstd, row < rstds_length)
