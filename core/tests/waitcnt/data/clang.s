	.text
	.amdgcn_target "amdgcn-amd-amdhsa--gfx1100"
	.file	1 "/src" "sum;1.cl" md5 0x3c88d2f15feb1eda2f256f9ea00762f2
	.type	fetch,@function
fetch:                                  ; @fetch
	s_waitcnt vmcnt(0) expcnt(0) lgkmcnt(0)
	.loc	1 3 65 prologue_end             ; sum;1.cl:3:65
	flat_load_b32 v0, v[0:1]
	s_waitcnt vmcnt(0) lgkmcnt(0)
	s_setpc_b64 s[30:31]
.Lfunc_end0:
	.size	fetch, .Lfunc_end0-fetch
	.set fetch.num_vgpr, 2
	.globl	sum                             ; -- Begin function sum
	.type	sum,@function
sum:                                    ; @sum
; %bb.0:
	.file	2 "util.h"
	s_load_b64 s[0:1], s[4:5], 0x0
	;;#ASMSTART
	s_waitcnt lgkmcnt(0)
	global_load_b32 v1, v0, s[0:1]
.LBB1_1:                                ; =>This Inner Loop Header: Depth=1
	s_waitcnt vmcnt(0)
	v_dual_add_f32 v2, v2, v1 :: v_dual_add_nc_u32 v3, 4, v3
	.loc	2 12 9
	global_load_b32 v1, v3, s[0:1]
	s_cbranch_scc1 .LBB1_1
	.loc	2 0 9
	s_waitcnt lgkmcnt(0)
	s_endpgm
	.section	.rodata,"a",@progbits
	.amdhsa_kernel sum
		.amdhsa_kernarg_size 8
	.end_amdhsa_kernel
	.amdgpu_metadata
---
amdhsa.kernels:
  - .args:
      - .value_kind:     global_buffer
    .name:           sum
amdhsa.target:   amdgcn-amd-amdhsa--gfx1100
...
	.end_amdgpu_metadata
