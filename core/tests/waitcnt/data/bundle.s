# __CLANG_OFFLOAD_BUNDLE____START__ hip-amdgcn-amd-amdhsa--gfx90a
	.amdgcn_target "amdgcn-amd-amdhsa--gfx90a:sramecc+:xnack-"
_Z4fillPf:
.LBB0_1:
	s_waitcnt vmcnt(1)
	global_store_dword v0, v1, s[0:1]
	s_cbranch_scc1 .LBB0_1
	s_endpgm
# __CLANG_OFFLOAD_BUNDLE____END__ hip-amdgcn-amd-amdhsa--gfx90a
# __CLANG_OFFLOAD_BUNDLE____START__ hip-amdgcn-amd-amdhsa--gfx12-generic
	.amdgcn_target "amdgcn-amd-amdhsa--gfx12-generic"
_Z4fillPf:
.LBB0_1:
	s_wait_storecnt 0x1
	global_store_b32 v0, v1, s[0:1]
	s_cbranch_scc1 .LBB0_1
	s_endpgm
# __CLANG_OFFLOAD_BUNDLE____END__ hip-amdgcn-amd-amdhsa--gfx12-generic
# __CLANG_OFFLOAD_BUNDLE____START__ host-x86_64-unknown-linux-gnu-
main:                                   # @main
	pushq	%rbp
	retq
# __CLANG_OFFLOAD_BUNDLE____END__ host-x86_64-unknown-linux-gnu-
