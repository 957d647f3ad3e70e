"""A plug-in that makes SGLang on a CPU choose its DeepGEMM linear, with torch in the place of DeepGEMM."""


def register():
    from sglang.srt.layers.quantization import fp8, fp8_utils

    from support import interpreter
    from tilebook.kernels.rows.quantize_reference import dequantize_weights

    def linear(x, weight, _block, scales, _input_scale, bias, **_):
        return (x.float() @ dequantize_weights(weight, scales).T + (0 if bias is None else bias)).to(x.dtype)

    interpreter.speed_up()
    fp8._is_cpu = False  # else it repacks the weights for AMX
    fp8_utils._dispatch_auto_backend = lambda **_: fp8_utils.deepgemm_w8a8_block_fp8_linear_with_fallback
    fp8_utils._deepgemm_block_fp8_supported = lambda *_: False
    fp8_utils.triton_w8a8_block_fp8_linear = linear
