- id: ebmend-lint
  name: ebmend lint
  description: Find faults in EasyBuild recipes, their patches and their checksums.
  entry: ebmend lint
  language: python
  files: '\.(eb|patch(\.(gz|bz2|xz))?)$'
  exclude: '(^|/)__archive__/'
  require_serial: true
- id: ebmend-fix
  name: ebmend lint --fix
  description: Mend the faults that are safe to mend, such as the checksum of an edited patch.
  entry: ebmend lint --fix
  language: python
  files: '\.(eb|patch(\.(gz|bz2|xz))?)$'
  exclude: '(^|/)__archive__/'
  require_serial: true
