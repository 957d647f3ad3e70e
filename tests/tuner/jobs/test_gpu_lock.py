"""Two processes with temporary folders of their own, as two jobs of a batch system have, do not time on one GPU."""

import pynvml
import pytest

from support.fakes import FAKE_H100
from tilebook.kernels.runtime.devices import visible_devices
from tilebook.tuner.jobs import free_gpu


@pytest.mark.parametrize("real", [False, pytest.param(True, marks=pytest.mark.gpu)])
def test_a_gpu_is_locked_whatever_the_temporary_folder(tmp_path, monkeypatch, real):
    device = visible_devices()[0] if real else FAKE_H100
    if not real:
        (tmp_path / "nvidia3").touch()
        monkeypatch.setattr(free_gpu, "_DEVICE_FILE", str(tmp_path / "nvidia{minor}"))
        monkeypatch.setattr(free_gpu, "handle_of", lambda device: None)
        monkeypatch.setattr(pynvml, "nvmlDeviceGetMinorNumber", lambda handle: 3)

    def lock_from(folder):
        (tmp_path / folder).mkdir(exist_ok=True)
        monkeypatch.setattr("tempfile.tempdir", str(tmp_path / folder))
        return free_gpu.gpu_lock(device)

    with lock_from("a"), pytest.raises(free_gpu.GpuHeld, match=r"nvidia\d+\)"), lock_from("b"):
        pass
    with lock_from("b"):  # neither the holder nor the attempt has left anything locked
        pass
