// Kernels in which every wait protects a register, so that no wait can be removed. No device library is linked.
#define LANE __builtin_amdgcn_workitem_id_x()

kernel void staggered(global float *restrict out, global const float *restrict in) {
  float a = in[LANE], b = in[LANE + 100], c = in[LANE + 200], d = in[LANE + 300];
  out[LANE] = ((a * 3 + 1) * b + 2) * c / d;
}

kernel void chase(global int *restrict out, global const int *restrict next, int steps) {
  int at = LANE;
  for (int i = 0; i < steps; i++) at = next[at];
  out[LANE] = at;
}

kernel void lds_and_global(global float *restrict out, global const float *restrict in, local float *table) {
  float a = in[LANE], b = table[LANE], c = in[LANE + 100], d = table[LANE * 3];
  out[LANE] = (a * b + 1) / (c * d + 2);
}

kernel void load_then_store(global float *restrict out, global float *restrict log, global const float *restrict in) {
  float a = in[LANE];
  log[LANE] = 1;
  out[LANE] = a * a;
}

kernel void atomics(global int *restrict out, global int *restrict slots, global int *restrict tally) {
  int ticket = __atomic_fetch_add(slots + LANE, 1, __ATOMIC_RELAXED);
  __atomic_fetch_or(tally + LANE, 2, __ATOMIC_RELAXED);
  out[ticket] = ticket;
}

kernel void flat(global float *restrict out, global const ulong *restrict addresses) {
  const float *p = (const float *)addresses[LANE];
  out[LANE] = (p[0] + 1) / p[100];
}
