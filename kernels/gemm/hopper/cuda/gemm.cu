// D = A . B^T in fp8 on Hopper, with a scale for each 1x128 of A and each 128x128 of B, and bf16 output.
#include "roles.cuh"

// The main loop has applied every scale.
struct NoScales {
  DEVICE void fetch(const Arguments&, const Tile&, int, bool) {}
  DEVICE void apply(const Arguments&, const Tile&, int, int, Subtile&) const {}
};

extern "C" __global__ void __launch_bounds__(THREADS, RESIDENT) tilebook_gemm(const __grid_constant__ Arguments args) {
  take_roles<NoScales>(args);
}
