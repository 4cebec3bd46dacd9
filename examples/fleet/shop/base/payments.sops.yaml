apiVersion: v1
kind: Secret
metadata:
  name: payments
  namespace: shop
stringData:
  API_KEY: ENC[AES256_GCM,data:V6HzD9T8vS3QOAV5nm8=,iv:ZQNrUfsRB+0cUDr4yHR9G7YPxQ8A340dB3uMpeCVsow=,tag:nKlhfgcDuh3/FKiQBnkHIw==,type:str]
sops:
  age:
    - enc: |
        -----BEGIN AGE ENCRYPTED FILE-----
        YWdlLWVuY3J5cHRpb24ub3JnL3YxCi0+IFgyNTUxOSBwV3BmbVo0OVlzeHp6MW1G
        aEdJTG94WUw3VVVxalIxMno1WStnaWZzdlNZCkZ6cmhzWEtrQXFVT0N5U1d1dFEy
        YnErUUN6N0c4WGtJQy93Y2VDeXM0dlUKLS0tIEZGN3BTYnhIaDAwaTFYUlkwTnpk
        UVVtRkFITUIwalJVclpCZy81cmVmREUKmoMVsAkQmRiObdcgWPsW+4YTPn7bzvGA
        r4KaZQMPGRuBGzqjDLDH8vIXn6/mER03J/roXqjzs+XW/sytp40muQ==
        -----END AGE ENCRYPTED FILE-----
      recipient: age1x6qx9e8dd472mu57thswtrsludg2cejnjq3atzzygmr8wuzcugssctga3e
  encrypted_regex: ^(data|stringData)$
  lastmodified: "2026-12-29T10:33:15Z"
  mac: ENC[AES256_GCM,data:Acbk+kxqGLeiZJ6Y3SriGCZJa2l7SKE2t+JZVmLlKkIj5Hk73SJvPP2nLk2E400Eby4LD3yS+Zfgc5UKPaNyE2dAZEKg3yTsfDgt5uRzWaSuRtGAWGAa0GOg7CKcj18jrV9IuQR4MgeqYCYuL1A26mkcrfpwpB6y+Dq94lkUdq0=,iv:QKcL8I7Th7rKy3mjeeZ6V1hgSqPP8GwVPvT7p1Cr3Ro=,tag:OKpJes0lA/mm98AA5x8QSw==,type:str]
  version: 3.13.1
