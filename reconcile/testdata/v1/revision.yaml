apiVersion: v1
data:
  outcomes: ZGRkZA==
  revision.gz: H4sIAAAAAAAA/8SQvWrDMBSF3+XMKiWFLlo7dyp0KRmupePEWJGFfgzF+N2L4v6TNsUUskn3Hg7fdycYV1JmTNBPYMFWwezF71gHE/rOW2jcDb7tdvcSoODlwBTEEBopD5H2aty8zqFhIiXTQmFkTN3goXHci8nLb0lgVmvqQyz+13ZLx0woNGyHSOgJErrHr2krWepmFFdq6wazOgVzYJa3rJOGLtVX68hsafrrpnjrjqT7IdSO75SnbeZ5nXwJ9sxtl8SF7T8w/6D/QBOZz7v3fP5v7+bm1n1SfydZ670g/ui8nV8CAAD//9vqYG9uAwAA
kind: Secret
metadata:
  annotations:
    fleetdeck/commit: ""
    fleetdeck/outcome: done
    fleetdeck/part: "0"
    fleetdeck/parts: "1"
    fleetdeck/started: "2026-12-25T10:55:08.506282325Z"
    fleetdeck/undoes: ""
    fleetdeck/user: ci@runner
    fleetdeck/version: "1"
  labels:
    fleetdeck/of: shop
    fleetdeck/run: 20261225-105508-kx4r
    fleetdeck/state: revision
  name: fleetdeck-shop.20261225-105508-kx4r.0
  namespace: stored-v1
type: fleetdeck/revision
