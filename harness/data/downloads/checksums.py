"""The size and SHA-256 of each DomainNet file, keyed by its path under the base URL."""

from collections.abc import Mapping

Checksums = Mapping[str, tuple[int, str]]

CHECKSUMS: Checksums = {
    # From TensorFlow Datasets' domainnet/checksums.tsv, which records the files at csr.bu.edu.
    "groundtruth/clipart.zip": (
        1_270_909_081,
        "f8f248a3e8bbc9868c523ae24e6601b4c2ad102afc60c0efeb4f3255df22354d",
    ),
    "groundtruth/painting.zip": (
        3_679_366_174,
        "fa47e6d405503ea0286cabd767f176bd30e988b63ddd7b9db16cf030c9770015",
    ),
    "infograph.zip": (
        4_338_659_804,
        "891e14f476317e97b6f06d6498c11d0a5b8d0c8b57210765ed9beb072da611fa",
    ),
    "quickdraw.zip": (
        459_920_701,
        "9f37df2a8c3733703dbb35ad9964202a65f675ca30137756457537536b485d84",
    ),
    "real.zip": (6_062_039_589, "d7fe010b430c5b510f85d657d38c4a1924822695fabea4fef57bd00dba251d63"),
    "sketch.zip": (
        2_633_992_926,
        "23a7dbae7016b343e934399beaa8a68728fb5e570ebe2c71df9b75cf91c499fc",
    ),
    "domainnet/txt/clipart_test.txt": (
        628_917,
        "62c8e36aaba1c41ad9e249099739707220a44c08f167b37ef420f34a31628a6b",
    ),
    "domainnet/txt/clipart_train.txt": (
        1_443_819,
        "affdadf5f95a7583e6b98030a3d35007e2613ee4dd942393c5a705ec2b429312",
    ),
    "domainnet/txt/infograph_test.txt": (
        728_028,
        "413cfa54ac92e7e6b242f4f09fbd9c8ace85c4deaf3cb6c81ff6b68264460136",
    ),
    "domainnet/txt/infograph_train.txt": (
        1_683_098,
        "36b44cbd41a2915e0dc73b4f4be8862a6f3c220f93c8d63fb2439beeae3aefda",
    ),
    "domainnet/txt/painting_test.txt": (
        971_888,
        "11472b13b5188e09f06918b12eebb660588c97a20e43e268d9b02e3e37eb8f97",
    ),
    "domainnet/txt/painting_train.txt": (
        2_241_901,
        "f1da38d50a702fddf1329f85bc607d7a2abcae7e6aec75e1fd49cc1bd340d47b",
    ),
    "domainnet/txt/quickdraw_test.txt": (
        2_213_400,
        "2a00a60650a453c65c356da748fec54084a197272137c440e7d52d08947357bf",
    ),
    "domainnet/txt/quickdraw_train.txt": (
        5_164_600,
        "3a5edd3bc215772010eebc87f158707703dd7e48091d13b816af81326a9d1c0f",
    ),
    "domainnet/txt/real_test.txt": (
        1_911_327,
        "2b3f75bcde309aeb5931292084b2162e936b5f189e3bb1ad716f0f74c460864c",
    ),
    "domainnet/txt/real_train.txt": (
        4_440_944,
        "19d483256d24aef19e581b65eda8333fd918aef3eb733fe499ff384120e3a289",
    ),
    "domainnet/txt/sketch_test.txt": (
        850_581,
        "3fb48fca18c507c4321f007c3f62b308ec232ff6928cbfe2af64e76ec366e840",
    ),
    "domainnet/txt/sketch_train.txt": (
        1_960_222,
        "72f4bc6afa5702a1ccba800d0053c1427de87439dfaf246dbc9a2e71abfec54f",
    ),
    # SENTRY's files at the pinned commit. Their lines end in CR LF.
    "clipart_test_mini.txt": (
        66_796,
        "5f58787c0b9dd9bb9c14d6cbb799a2cfaa72d261afbe8261446ef6cfc69a86a1",
    ),
    "clipart_train_mini.txt": (
        153_231,
        "20857ecfb196b665d0cd2588c910c50c596b18c09950de48e3191bb55075124e",
    ),
    "painting_test_mini.txt": (
        126_043,
        "512430aa5c2e9ba10b7ddcd55c73e8093c392897cb004bde0d867027e35ac9c4",
    ),
    "painting_train_mini.txt": (
        291_462,
        "2e97361f3c86be8cdf38acd81de930d919f6e5d10149e6e3f552c1b343ad3250",
    ),
    "real_test_mini.txt": (
        244_688,
        "2140c39456692908b1130e2ef24560fd29c98fe659ed0b91813ce289f7f18774",
    ),
    "real_train_mini.txt": (
        568_839,
        "c7e03d5e3a6ad7f05bc3fe9e2021febf8d4298563e702874bfd28812833819a3",
    ),
    "sketch_test_mini.txt": (
        94_760,
        "6119a9f562fa14a1290b06999f86bb68edebc349bdf28e15ec0832af62d60f3b",
    ),
    "sketch_train_mini.txt": (
        218_726,
        "787c4800e37e417d5e15ff7ca327508e0a590fe848e40139c0d8600d29bcf9ac",
    ),
}
