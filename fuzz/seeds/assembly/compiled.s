	.amdgcn_target "amdgcn-amd-amdhsa--gfx1250"
	.file 1 "/src" "k.cl"
	.type k,@function
k: /* entry */
	.loc 1 3 0
	s_load_b64 vcc, s[4:5], 0x0
1:	global_load_async_to_lds_b32 v1.l, v[2:3], off
	s_wait_loadcnt_dscnt 0x101
	s_cbranch_scc1 1b
	s_swap_pc_i64 s[30:31], s[0:1]
	s_add_pc_i64 .Lend-.Lpost
.Lend:	s_wait_xcnt 0
	s_endpgm
	.amdgpu_metadata
	.end_amdgpu_metadata
# __CLANG_OFFLOAD_BUNDLE____START__ host
