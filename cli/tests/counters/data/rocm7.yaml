# The layout of ROCm 7.0 and later.
rocprofiler-sdk:
  counters-schema-version: 1
  counters:
    - name: WAVES
      description: 'Waves that have
        started'
      properties: []
      definitions:
        - architectures: &both [gfx942, gfx1103]
          block: SQ
          event: 4
    - name: OLD_ONLY
      description: >-
        Not for a gfx942,
        whatever its family.
      definitions:
        - architectures:
          - gfx9
          - gfx90a
          block: GRBM
          event: 1
    - name: HALF
      description: "Half of them"
      definitions:
        - architectures: *both
          expression:
            reduce(WAVES,sum)*0.5
  fw-restriction-schema-version: 1
  firmware_restrictions:
    - firmware_type: CP
      min_version: 186
      affected_architectures: [gfx942]
