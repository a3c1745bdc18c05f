# The layout of ROCm 6.3 and 6.4.
schema-version: 1
WAVES:
  architectures:
    gfx1103/gfx942:
      block: SQ
      event: 4
  description: Waves that have started
OLD_ONLY:
  architectures:
    gfx9/gfx90a:
      block: GRBM
      event: 1
HALF:
  architectures:
    gfx942/gfx1103:
      expression: reduce(WAVES,sum)*0.5
  description: Half of them
