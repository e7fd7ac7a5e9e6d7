# The inventory and the Helm release that deck at dd28af1 stored for the Deckfile beside this file.
---
{
  "apiVersion": "v1",
  "data": {
    "data": "H4sIAAAAAAAE/4zRvW7jMBAE4P4eY2ri9OPTj9le2qRME7igxKVE2CIJUk5gGHr3QBYtxEAUpF8Ov9m9Qlk/iPGVfNDWgGcMktojOEJvHRiMGCg40RI4PJ1IBJJgsF532oAjCf49Cb11yfzu70UMJzDEyQD+dsUcAY4Parbzgj379j41HRjIjF7HgKM2Ehwv4k5ZWHgQrQnCOUzsen/13xqlu2fxQ5kIDDSO2nQB7DGMoRehB0dORZ5XmSpkI/Y7qm5Fl3/XBSJPczCc9SxOZbvP6qK6eTpvzw589s1fxFJP5E72MpAZY6tvlh19c7Et2r9aFbIuxC5TZSmL/QZtt9JIVlKUbXqjRcvvV7Xccqm+njYe/ctZkmUurq9olGpkQyU1SpJQG8ZyNdaNLKuUMkyH6c9nAAAA//+9ZQjVqwIAAA==",
    "formatVersion": "MQ==",
    "parts": ""
  },
  "kind": "Secret",
  "metadata": {
    "name": "deck-shop-931477fb",
    "labels": {
      "deck.getdeck.dev/inventory": "deck-shop-931477fb"
    }
  },
  "type": "deck.getdeck.dev/inventory"
}
---
{
  "apiVersion": "v1",
  "data": {
    "release": "SDRzSUFBQUFBQUFDLzVTUmIyL2FNQkRHdjRwMWUydG9jTnN3L0s0d3dkZzZLcTJNZjJPYUxza0ZMR3duaWcyTW9uejN5V2xoay9acTczSlB6czg5OTdzeldEUUVFbzZVQUFkbDh3TGtHWEpWT2Y4em8xSVhKOHBBZ29oRTNPcUlsb2luMFh0NTI1UGl2bjNYNjRsdVQ4VHhDamhvL004SEdXbnlUV3RUdUxSU3BWZUZCUWxqNnp4cXpkTENsS0VKT0RpUGZ1OUF3blZFelNIZFl1VkRYRU1lTS9RWXZ0LzJTWUhEZ1NyMzZ0aHBSKzBJT0dDcFpsZnhJSUtKTHRJZFNMdlhtb01uVTJyMDVFQit2enBkeFpzakplMFRHaDBDTjlPQXhQQ0lzNVZPN2FSTXhGMDgvcmo4OVRqb1Z6aS8zejJwL29kRTNCdWNaNVBsNHNHTlJ4MmRqWWE3NWVMcjlrbjF1NGtaK3RXMDJHUmlwdkxuNDJZMUdrYkxhYkdoMjBsSjVsczhIbnpxMHVsaFB6TkRsODFuTDQrMjBUZjVJbEw1SXZvTTlROE9COVQ3RVBjMXYwdTNaUEJTNVVwZmZnVlloYzNWSmhCeTZvVkFpcHFEUWF0eWNoNGt0RnF0dFgzSG5vdDlsWkprNmMyL2E2L3QrUTgveVE0ZHpuYktacElOR3VzdldISjJ1WVJrNTRCUHNpTWxOV2R2VXBnczJSckVHdXA2YmY4K1VZYzN2RjJKYVlCZWtTWjA0Y3kvQXdBQS8vOER0NDVpb2dJQUFBPT0="
  },
  "kind": "Secret",
  "metadata": {
    "name": "sh.helm.release.v1.web.v1",
    "labels": {
      "deck.getdeck.dev/action": "install",
      "deck.getdeck.dev/chart-digest-v1": "eb327bf31ef0861b4408fe2b7d6906fe",
      "modifiedAt": "1798274365",
      "name": "web",
      "owner": "helm",
      "status": "deployed",
      "version": "1"
    }
  },
  "type": "helm.sh/release.v1"
}
