"""SGLang imports its kernels' library on a CPU too, where its native paths call none of it."""


def __getattr__(name):
    def kernel(*_, **__):
        raise NotImplementedError(name)

    if name.startswith("__"):
        raise AttributeError(name)
    return kernel
