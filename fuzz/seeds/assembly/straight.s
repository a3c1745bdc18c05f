flat_load_dword v0, v[8]
ds_read_b32 v1, v9
global_atomic_add v2, v9, v1, s[0] glc
image_sample v3, v9
exp pos0 v0
s_waitcnt vmcnt(1) & lgkmcnt(0)
s_waitcnt 0
