id: web1
config: {connection: inventory}
answers:
  sql:
    inventory:
      - {uuid: !!binary ABEiM0RVZneImaq7zN3u/w==, role: web, address: !!binary CgAABQ==}
want:
  machine_uuid: 00112233-4455-6677-8899-aabbccddeeff
  role: web
  address: 10.0.0.5
