k.o:	file format elf64-amdgpu
0000000000000100 <k>:
; k.cl:4
	ds_read_b32 a1, v0 // 000000000100: 0
	s_waitcnt lgkmcnt(1) // 000000000108: 0
	s_cbranch_scc1 65532 // 00000000010C: 0
	s_getpc_b64 s[8:9] // 000000000110: 0
	s_add_u32 s8, s8, -20 // 000000000114: 0
	s_setpc_b64 s[8:9] // 000000000118: 0
