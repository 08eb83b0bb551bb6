$schema: http://json-schema.org/draft-07/schema#
description: The keys that config/README.md explains. `make schema` writes this file.
type: object
additionalProperties: false
properties:
  datasets:
    title: a mapping of names to settings
    type: object
    propertyNames:
      pattern: ^[A-Za-z0-9][A-Za-z0-9._-]*$
      maxLength: 200
      not: {const: reports}
    additionalProperties:
      type: object
      additionalProperties: false
      properties:
        files: {$ref: '#/properties/files'}
        r1: {$ref: '#/properties/r1'}
        r2: {$ref: '#/properties/r2'}
        interleaved: {$ref: '#/properties/interleaved'}
        host: {$ref: '#/properties/host'}
        shards: {$ref: '#/properties/shards'}
        products: {$ref: '#/properties/products'}
        assembly_min_count: {$ref: '#/properties/assembly_min_count'}
        k_list: {$ref: '#/properties/k_list'}
        min_contig_length: {$ref: '#/properties/min_contig_length'}
        min_contig_depth: {$ref: '#/properties/min_contig_depth'}
        trim: {$ref: '#/properties/trim'}
        variants: {$ref: '#/properties/variants'}
        contig_prefix: {$ref: '#/properties/contig_prefix'}
        k: {$ref: '#/properties/k'}
        min_count: {title: a whole number from 1 up, type: integer, minimum: 1, maximum: 1000000000000000000, default: 1}
        canonical: {$ref: '#/properties/canonical'}
        seed: {$ref: '#/properties/seed'}
        step: {$ref: '#/properties/step'}
        softmask: {$ref: '#/properties/softmask'}
  coassemble: {title: true or false, type: boolean, default: true}
  target: {title: the name of a dataset or a study, type: string}
  products:
    title: one or more of contigs, counts, histogram, index, reads, unitigs
    type: array
    items:
      type: string
      enum: [contigs, counts, histogram, index, reads, unitigs]
  alignment_format:
    title: paf, paf:wfmash, paf:minimap2, maf, maf-, axt, axt+, segments, general, general-, or general:FIELDS
    anyOf:
    - title: paf, paf:wfmash, paf:minimap2, maf, maf-, axt, axt+, segments, general or general-
      type: string
      enum: [paf, 'paf:wfmash', 'paf:minimap2', maf, maf-, axt, axt+, segments, general, general-]
    - {type: string, pattern: '^general-?:.'}
    default: paf
  seed:
    title: 12of19, 14of22, or a pattern of 1 and 0 that starts and ends with 1
    anyOf:
    - title: 12of19 or 14of22
      type: string
      enum: [12of19, 14of22]
    - {type: string, pattern: '^1([01]*1)?$'}
  step: {title: a whole number from 1 up, type: integer, minimum: 1, maximum: 1000000000000000000, default: 1}
  transition: {title: true or false, type: boolean, default: true}
  gapped: {title: true or false, type: boolean, default: true}
  xdrop: {title: a whole number from 1 to 1000000, type: integer, minimum: 1, maximum: 1000000}
  ydrop: {title: a whole number from 1 to 1000000, type: integer, minimum: 1, maximum: 1000000}
  hspthresh: {title: a whole number from 1 to 1000000, type: integer, minimum: 1, maximum: 1000000}
  gappedthresh: {title: a whole number from 1 to 1000000, type: integer, minimum: 1, maximum: 1000000}
  scores: {title: the path of a scoring file in LASTZ's format, type: string, pattern: '^[^\x00]+$'}
  inner: {title: a whole number from 0 to 1000000, type: integer, minimum: 0, maximum: 1000000, default: 0}
  gap:
    title: 'two numbers: the costs of opening a gap and of extending it'
    type: array
    items: {title: a whole number from 0 to 10000, type: integer, minimum: 0, maximum: 10000}
    minItems: 2
    maxItems: 2
  strand:
    title: both, plus or minus
    type: string
    enum: [both, plus, minus]
    default: both
  ambiguous: {title: 'n or iupac, then perhaps a penalty, or a reward and a penalty, as in iupac,100,100', type: string,
    pattern: '^([nN]|iupac|IUPAC)(,[0-9]{1,4}){0,2}$'}
  queryhspbest: {title: a whole number from 1 up, type: integer, minimum: 1, maximum: 1000000000000000000}
  self: {title: true or false, type: boolean, default: false}
  trim: {title: true or false, type: boolean, default: true}
  assembly_min_count: {title: a whole number from 1 up, type: integer, minimum: 1, maximum: 1000000000, default: 2}
  k_list:
    title: a rising list of odd numbers from 11 to 255
    type: array
    items:
      type: integer
      minimum: 11
      maximum: 255
      not: {multipleOf: 2}
    minItems: 1
  min_contig_length: {title: a whole number from 0 up, type: integer, minimum: 0, maximum: 1000000000000000000,
    default: 200}
  min_contig_depth: {title: a number from 0 up, type: number, minimum: 0, maximum: 1000000000, default: 0}
  variants:
    title: auto, merge or keep
    type: string
    enum: [auto, merge, keep]
    default: auto
  contig_prefix: {title: 'text of printable ASCII characters without spaces, not starting with *, = or "', type: string,
    pattern: '^([!#-)+-<>-~][!-~]*)?$', default: ''}
  k: {title: a whole number from 1 to 255, type: integer, minimum: 1, maximum: 255, default: 31}
  min_count:
    title: auto, or a whole number from 1 up
    anyOf:
    - type: string
      enum: [auto]
    - {type: integer, minimum: 1, maximum: 1000000000000000000}
    default: auto
  files:
    title: a path or a list of paths
    type: array
    items: {title: a path, type: string, pattern: '^[^\x00]+$'}
    default: []
  r1:
    title: a path or a list of paths
    type: array
    items: {title: a path, type: string, pattern: '^[^\x00]+$'}
    default: []
  r2:
    title: a path or a list of paths
    type: array
    items: {title: a path, type: string, pattern: '^[^\x00]+$'}
    default: []
  interleaved:
    title: a path or a list of paths
    type: array
    items: {title: a path, type: string, pattern: '^[^\x00]+$'}
    default: []
  host:
    title: a dataset's name, or a list of them
    type: array
    items: {type: string}
    default: []
  shards:
    title: auto, or a whole number from 1 to 1024
    anyOf:
    - type: string
      enum: [auto]
    - {type: integer, minimum: 1, maximum: 1024}
    default: auto
  canonical: {title: true or false, type: boolean, default: true}
  softmask:
    title: keep or skip
    type: string
    enum: [keep, skip]
  outdir: {title: a path, type: string, pattern: '^[^\x00]+$', default: results}
  tmpdir: {title: a path, type: string, pattern: '^[^\x00]+$'}
  backend:
    title: auto, gpu or cpu
    type: string
    enum: [auto, gpu, cpu]
    default: auto
  gpus:
    title: all, or a whole number from 1 up
    anyOf:
    - type: string
      enum: [all]
    - {type: integer, minimum: 1, maximum: 1000000000000000000}
    default: all
  gpu_memory: {title: 'auto, or a size such as 8GB', type: string, default: auto}
  group_products:
    title: one or more of a study's products
    type: array
    items:
      type: string
      enum: [alignment, bam, contigs, depth, distances]
  samples: {title: the path of a sample sheet, type: string, pattern: '^[^\x00]+$'}
  studies:
    title: a mapping of names to settings
    type: object
    propertyNames:
      pattern: ^[A-Za-z0-9][A-Za-z0-9._-]*$
      maxLength: 200
      not: {const: reports}
    additionalProperties:
      type: object
      additionalProperties: false
      properties:
        datasets:
          title: a list of one or more datasets' names
          type: array
          items: {type: string}
          minItems: 1
        coassemble: {$ref: '#/properties/coassemble'}
        target: {$ref: '#/properties/target'}
        products:
          title: one or more of alignment, bam, contigs, depth, distances
          type: array
          items:
            type: string
            enum: [alignment, bam, contigs, depth, distances]
        alignment_format: {$ref: '#/properties/alignment_format'}
        seed: {$ref: '#/properties/seed'}
        step: {$ref: '#/properties/step'}
        transition: {$ref: '#/properties/transition'}
        gapped: {$ref: '#/properties/gapped'}
        xdrop: {$ref: '#/properties/xdrop'}
        ydrop: {$ref: '#/properties/ydrop'}
        hspthresh: {$ref: '#/properties/hspthresh'}
        gappedthresh: {$ref: '#/properties/gappedthresh'}
        scores: {$ref: '#/properties/scores'}
        inner: {$ref: '#/properties/inner'}
        gap: {$ref: '#/properties/gap'}
        strand: {$ref: '#/properties/strand'}
        ambiguous: {$ref: '#/properties/ambiguous'}
        queryhspbest: {$ref: '#/properties/queryhspbest'}
        self: {$ref: '#/properties/self'}
        trim: {$ref: '#/properties/trim'}
        assembly_min_count: {$ref: '#/properties/assembly_min_count'}
        k_list: {$ref: '#/properties/k_list'}
        min_contig_length: {$ref: '#/properties/min_contig_length'}
        min_contig_depth: {$ref: '#/properties/min_contig_depth'}
        variants: {$ref: '#/properties/variants'}
        contig_prefix: {$ref: '#/properties/contig_prefix'}
        k: {$ref: '#/properties/k'}
        min_count: {$ref: '#/properties/min_count'}
