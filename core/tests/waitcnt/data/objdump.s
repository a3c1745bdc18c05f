
kernels.o:	file format elf64-amdgpu

Disassembly of section .text:

0000000000001000 <first>:
; first():
; /src/first.cl:4
	global_load_dword v1, v0, s[0:1]                           // 000000001000: DC508000 01000000
	s_waitcnt vmcnt(0)                                         // 000000001008: BF8C0F70
	global_load_dword v1, v0, s[0:1]                           // 00000000100C: DC508000 01000000
	s_cbranch_scc1 65532                                       // 000000001014: BF85FFFC <first+0x8>
	s_getpc_b64 s[8:9]                                         // 000000001018: BE881C00
	s_add_u32 s8, s8, 16                                       // 00000000101C: 80089008
	s_addc_u32 s9, s9, 0                                       // 000000001020: 82098009
	s_setpc_b64 s[8:9]                                         // 000000001024: BE801D08
	.long 0xffffffff                                           // 000000001028: FFFFFFFF
	s_waitcnt vmcnt(0)                                         // 00000000102C: BF8C0F70
	s_endpgm                                                   // 000000001030: BF810000
	s_nop 0                                                    // 000000001034: BF800000
		...

0000000000001100 <second>:
	s_waitcnt vmcnt(0)                                         // 000000001100: BF8C0F70
		0000000000001104:  R_AMDGPU_REL32_LO	helper+0x4
	s_endpgm                                                   // 000000001104: BF810000
