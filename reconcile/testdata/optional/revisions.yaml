apiVersion: v1
data:
  outcomes: ZGRkZA==
  revision.gz: H4sIAAAAAAAA/8xWXW/iOhD9L/McU/IBNHm7utLVfdl96vahFQ8TewJe8mHZTrUsyn9fOYSEQoCq2672CULsmXPOnJlhBzyvjSVtIHkGqmHpgdKVJW5JQGJ1TR5UWpCGZAdWuk/fA8ys+/YMKRqCZeMBX2O5IhdlBxtZCkjgKxZkFHICD0osCBIwttIkmCYrNQnw4IW0kVUJCbz44AFyu38SlJN1F6v0O3HrkqOSj69Pj+QpyKJAi+4C14Qu3IMsyFgsFCQQTIMFm/psGjxMF0kYJqH/BB7kmFJu3KUsJ7KC+OYurUuRt6DXlXLZ6pR0SZbMRFZ3h0STcWaNBwWWuCLxn6Rc7HU5Z5C1Lx+2yoXYn3wcfn/0W0TJMaksOcKanKPdNU3TJ9eQDIScmIo0dgr/o1S+BQ+sbPGPCtMsL1dOk6lqzWlgFC1m4EEtXU3C+TQLwphYLIhYlMbEMAtnDAMhwkUcYyoiJ5JRxFsqssRc/ux8OEgNS0ent9S/VZnJ1RdUnaX2Ze/RbWhrBrOhqJS96rJaCbzpsoPyL5jXLuzU4R7Bc1wlLMvKtkq3hXKvJmvKi4lZ32nKCQ2xDmVl16S766NnDhx/uLxv83Tw2tOo1OTEvXtvsnQLCfxPefGZhj0RY+JM6nWnLqhy40AnyZnXHUluc9ZlpBPLfzuU+6Lngydwbnsv7wPnnmLnmd0FnG01/zjKS+OkR33dLxdVbyO9i8xypGcvt/f55JkFfj95eJSGmfCJZRGmLMpCn6EQMxYsRIA8jhCzKTgCCi1fO96nDe63zXAk0u3t0CpywN5tzazSJFfl/vG9M8xWGyqvTLDOQW8PPwzwLoMsjRT0u6t4VMMbQ/JD9/OHzq+hO4YG9v6SRdzX62pxx7bzfd8jC8FpHoiMxXgfsOg+zBhGC58Rj2k+z+bhLJ05Ty89sOgMePSv7rP81SybXwEAAP//powMJY0KAAA=
kind: Secret
metadata:
  annotations:
    fleetdeck/commit: ""
    fleetdeck/outcome: done
    fleetdeck/part: "0"
    fleetdeck/parts: "1"
    fleetdeck/started: "2027-01-02T07:33:33.463236348Z"
    fleetdeck/undoes: ""
    fleetdeck/user: ci@runner
    fleetdeck/version: "2"
  labels:
    fleetdeck/of: shop
    fleetdeck/run: 20270102-073333-bhtq
    fleetdeck/state: revision
  name: fleetdeck-shop.20270102-073333-bhtq.0
  namespace: stored-keys
type: fleetdeck/revision
---
apiVersion: v1
data:
  outcomes: ZGQ=
  revision.gz: H4sIAAAAAAAA/6yUUW/TMBDHv8s9O02adqviJxAS2gtIoGkSoD5c4ktqmtiW7Qy6yN8dOcnWbmsBCd4a3/nv//3urgNUbe88WQf8G1APWwbGak+VJwHc254YVDtUDcWMAfZSCeDwTqtaNh/QAAOFHTmDFQEH57Ulkezp4OYIcBAlMLgn66RWwOF+CQyw8tNXbwR6Aga6/E6VBz4AGnn3PFugxxhx8iEKxqPetqM0T9OHL/bnzea6UB9/1Fnxyb4RJQR2zmpHHh+1UCntMbpw8bNuibygap86Uk56eT9aR49pfGq6u9hR2y3cLrXUEjpKTiu8mHAOTmBQWRqfv5UdOY+dAQ55lm+SbJlk+W224asVz4uvwKDFklo3sTGLfV+SVeTJLaROO1TYkEjKA3C4obYDdlJM2SvRzhYDgzn5vaRWTA19Dbseg7cHE69NmXfH87vlSIs/Yqz51JQhMKj52JUhjL9PYdf8JW5+FvjwdPMC6j8kzKhnB0dsNf89uEn2NbYhhPCEzQI/ko0Ta8jiPMZvjWkPwMDLcSDO9jFsn6/E5cWx5HRvKzp2Zn21ikMv40SLqzVuNsssWQtRJOvrokiKVZ0lebHK84oyUVwjRNsGfbWL5b/Yn3yMykZpS3HvY3ihtCfYBjZAY3Ufh3EGDE+r9Hki/f92fm5dtPZ3ilJ5Un6UaCyKqFFb3QFfntTzD/9SBv3OvUSyDWEbfgUAAP//MO8VYioFAAA=
kind: Secret
metadata:
  annotations:
    fleetdeck/commit: ""
    fleetdeck/outcome: done
    fleetdeck/part: "0"
    fleetdeck/parts: "1"
    fleetdeck/started: "2027-01-02T07:33:33.463236348Z"
    fleetdeck/undoes: ""
    fleetdeck/user: ci@runner
    fleetdeck/version: "3"
  labels:
    fleetdeck/of: db
    fleetdeck/run: 20270102-073333-bhtq
    fleetdeck/state: revision
  name: fleetdeck-db.20270102-073333-bhtq.0
  namespace: stored-keys
type: fleetdeck/revision
