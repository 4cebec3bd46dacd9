apiVersion: v1
data:
  outcomes: ZGRkZA==
  revision.gz: H4sIAAAAAAAA/+yVT4+bMBDFv8uccQte/vpWVap6qXpomkOrHAZ7SGiIccFEiiK+e2XI/2TTbrrHPWI8w3vzfiO2IKuutdS0IH4CGph5IBeo5+QOtrAstQIBH2tdlPMvaMADjStqDUoCAa2tG1JszXfnIEA2hJYUeLCmpi1rDQLWAXiA0o5P4w3ovUfam6bTd7srqsgSeFDnv0haEFtAU07Pbyu06N6ssepc1wB675aYFVnc30Wta4vuK6171LV1lfmGLVArVz/4Kms9KVfUWlwZEMB9HrOAMx5PeCCeuAjSH+BBhTlVQ5uiIrKK5PJ93mlVDa4XtXH9VqhxTupTSZUa07g2UgwvJxvjCseb0+P5NBg+IfYWCrEzvO17Dwpxaq8QJ6LEtaxt3/cHUQ2Io3I3a0MN7gL4YEy1AQ9sOQR2cwIu+0fNnIu+SOWdE+qsjfFciV52OUlbsV0ZXWj/btR4eFf87JrG56htqK27RtLRaRgHEXjQlY614CkuEv6UsoinOQsjxVkeY8Z4SFlOHNMsU+AsPLIq3WDm3q50e7uvvStvq/DvqzC7EdiLcAoOOEVRojgqZH4YZSzEXDH0k4ilAaYqoYJ4SOCkG7Ry4exdhsvPaftGsiH7d9SWtHltzHIeVSekHZS8Yfa/mI1hvQQxPzsgJmWaZdz3WVYknIVx7rMsSgKGlISYOsAwdKO044C+GvzduX/988ipz2rtqJv1fwIAAP//kj+xX40IAAA=
kind: Secret
metadata:
  annotations:
    fleetdeck/commit: ec5143758478aba67798c98e73bd80a6fa2ee669
    fleetdeck/outcome: done
    fleetdeck/part: "0"
    fleetdeck/parts: "1"
    fleetdeck/started: "2026-12-26T21:32:18.581356136Z"
    fleetdeck/undoes: ""
    fleetdeck/user: ci@runner
    fleetdeck/version: "2"
  labels:
    fleetdeck/of: shop
    fleetdeck/run: 20261226-213218-afdk
    fleetdeck/state: revision
  name: fleetdeck-shop.20261226-213218-afdk.0
  namespace: stored-v2
type: fleetdeck/revision
