$schema: "http://json-schema.org/draft-07/schema#"
description: >-
  sortig's config. Each key's title says what it must be, and is quoted when a value is refused.
  config/README.md explains the keys.

definitions:
  path: &path { title: a path, type: string, pattern: '^[^\x00]+$' }
  paths: &paths { title: a path or a list of paths, type: array, items: *path, default: [] }

  dataset:
    type: object
    additionalProperties: false
    properties: &dataset_keys
      files: *paths
      r1: *paths
      r2: *paths
      interleaved: *paths
      products:
        title: one or more of index, counts, histogram, unitigs, contigs
        type: array
        minItems: 1
        items: { type: string, enum: [index, counts, histogram, unitigs, contigs] }
      k: { title: a whole number from 1 to 255, type: integer, minimum: 1, maximum: 255, default: 31 }
      shards:
        title: auto, or a whole number from 1 to 1024
        anyOf: [{ type: string, enum: [auto] }, { type: integer, minimum: 1, maximum: 1024 }]
        default: auto
      seed:
        title: 12of19, 14of22, or a pattern of 1 and 0 that starts and ends with 1
        anyOf: [{ type: string, enum: [12of19, 14of22] }, { type: string, pattern: "^1([01]*1)?$" }]
      step: { title: a whole number from 1 up, type: integer, minimum: 1, maximum: 1.0e+18, default: 1 }
      softmask: { title: keep or skip, type: string, enum: [keep, skip] }
      min_count: { title: a whole number from 1 up, type: integer, minimum: 1, maximum: 1.0e+18, default: 1 }
      canonical: { title: true or false, type: boolean, default: true }
      assembly_min_count:
        { title: a whole number from 1 up, type: integer, minimum: 1, maximum: 1.0e+9, default: 2 }
      k_list:
        title: a rising list of odd numbers from 11 to 255
        type: array
        minItems: 1
        items: { type: integer, minimum: 11, maximum: 255, not: { multipleOf: 2 } }
      min_contig_length:
        { title: a whole number from 0 up, type: integer, minimum: 0, maximum: 1.0e+18, default: 200 }
      contig_prefix:
        title: text of printable ASCII characters without spaces, not starting with * or =
        type: string
        pattern: "^([!-)+-<>-~][!-~]*)?$"
        default: ""

type: object
additionalProperties: false
properties:
  <<: *dataset_keys
  outdir: { <<: *path, default: results }
  tmpdir: *path
  backend: { title: "auto, gpu or cpu", type: string, enum: [auto, gpu, cpu], default: auto }
  gpus:
    title: all, or a whole number from 1 up
    anyOf: [{ type: string, enum: [all] }, { type: integer, minimum: 1 }]
    default: all
  gpu_memory: { title: "auto, or a size with its unit, such as 8GB", type: string, default: auto }
  samples: { <<: *path, title: the path of a sample sheet }
  datasets:
    title: a mapping of names to settings
    type: object
    propertyNames: { pattern: "^[A-Za-z0-9][A-Za-z0-9._-]*$", maxLength: 200, not: { const: reports } }
    additionalProperties: { $ref: "#/definitions/dataset" }
