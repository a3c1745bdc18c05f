// Kernels with the constructs of real code: barriers, fences, divergence, calls, scratch and pipelined loops.
#define LANE __builtin_amdgcn_workitem_id_x()

static void synchronise(void) {
  __builtin_amdgcn_fence(__ATOMIC_RELEASE, "workgroup");
  __builtin_amdgcn_s_barrier();
  __builtin_amdgcn_fence(__ATOMIC_ACQUIRE, "workgroup");
}

kernel void tiled_product(global float *out, global const float4 *a, global const float4 *b, local float4 *tile, int n) {
  float4 sum = 0, next_a = a[LANE], next_b = b[LANE];
  for (int k = 1; k <= n; k++) {
    tile[LANE] = next_a;
    tile[LANE + 64] = next_b;
    synchronise();
    next_a = a[k * 64 + LANE];
    next_b = b[k * 64 + LANE];
#pragma unroll
    for (int i = 0; i < 8; i++) sum += tile[LANE / 8 * 8 + i] * tile[64 + i * 8 + LANE % 8];
    synchronise();
  }
  out[LANE] = sum.x + sum.y + sum.z + sum.w;
}

kernel void histogram_in_scratch(global int *out, global const uchar *in, int n) {
  int bins[256] = {0};
  for (int i = 0; i < n; i++) bins[in[i * 64 + LANE]]++;
  out[LANE] = bins[in[LANE]] - bins[n & 255];
}

kernel void diverge(global int *out, global const int *in, constant int *table, global const short *halves, int n) {
  int value = in[LANE], other = in[LANE + n];
  for (int i = 0; i < n && value != 7; i++) {
    switch (value & 3) {
      case 0: value = in[value] + table[i]; break;
      case 1: out[value] = other; value >>= 2; continue;
      case 2: value = as_int((short2)(halves[value], halves[other])); break;
      default: other = __builtin_amdgcn_ds_bpermute(value, other); value = in[other];
    }
  }
  out[LANE] = value + other;
}

kernel void publish(global int *data, global int *flag, local int *count) {
  data[LANE] = __atomic_fetch_add(count + LANE % 4, 1, __ATOMIC_RELAXED);
  __atomic_store_n(flag, 1, __ATOMIC_RELEASE);
  int early = data[LANE + 64];
  while (__atomic_load_n(flag + 1, __ATOMIC_ACQUIRE) == 0) {}
  data[LANE + 128] = early + data[LANE + 192] + (int)__builtin_readcyclecounter();
}

__attribute__((noinline)) float weigh(const float *p, int i) { return p[i] * p[i + 70]; }

kernel void call(global float *out, local float *table, int n) {
  float sum = out[LANE + 64];
  for (int i = 0; i < n; i++) sum += weigh(i & 1 ? (float *)out : (float *)table, i + LANE);
  out[LANE] = sum;
}
