# Written by deck lock. To move the pins, run deck lock --update.
formatVersion: 2
pins: []
images:
  - image: images.test/app0:1
    digest: sha256:ca1853162f0fa2f5934286a043cc62d8be7b8e7405ae3dee1d0e98b255619061
  - image: images.test/app1:1
    digest: sha256:53b1813a1f92365b594da005c371f54443be5753774706cbdc7c321c561e6899
  - image: images.test/app2:1
    digest: sha256:19caa1df1a805b7b13f91e5cbbd80688054701c4f1c764ff7873ba5cc0a49727
  - image: images.test/app3:1
    digest: sha256:77da5f62e8dd5d1407afe31dd4b5563b515ce5d7185c04c15d32dfd83a9d7e82
