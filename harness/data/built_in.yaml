# The built-in data sets. `BuiltIn`, in built_in.py, explains the keys.
office_home:
  prompts:
    art: art of a {}
    clipart: clipart of a {}
    product: a stock photo of a {}
    real_world: a real world photo of a {}
  credit: Office-Home is by Venkateswara et al. (2017), for research use only.
  terms: "Its authors offer it under fair use, for non-commercial research and education only, and
    do not hold the copyright of its images: https://www.hemanthdv.org/officeHomeDataset.html"
  counts: {art: 2427, clipart: 4365, product: 4439, real_world: 4357}
  class_count: 65
  words: {ToothBrush: toothbrush}
  parquet: {source: "hf-hub:flwrlabs/office-home", split: train}

pacs:
  prompts:
    art_painting: a painting of a {}
    cartoon: a cartoon of a {}
    photo: a photo of a {}
    sketch: a sketch of a {}
  credit: PACS is by Li, Yang, Song and Hospedales (2017), for research use only.
  terms: "This copy states no licence: https://huggingface.co/datasets/flwrlabs/pacs"
  counts: {art_painting: 2048, cartoon: 2344, photo: 1670, sketch: 3929}
  class_count: 7
  parquet: {source: "hf-hub:flwrlabs/pacs", split: train}

mini_domainnet:
  prompts:
    clipart: clipart of a {}
    infograph: an infographic of a {}
    painting: a painting of a {}
    real: a realistic photo of a {}
    sketch: a sketch of a {}
  credit: Mini-DomainNet is 40 classes of DomainNet (Peng et al., 2019), in SENTRY's lists and the
    official ones for infograph, for research use only.
  terms: &terms "Its authors offer it under fair use, for non-commercial research and education
    only, and do not hold the copyright of its images: https://ai.bu.edu/M3SDA/"
  counts: {clipart: 5323, infograph: 7258, painting: 9636, real: 23084, sketch: 7936}
  class_count: 40
  classes: [airplane, ambulance, apple, backpack, banana, bathtub, bear, bed, bee, bicycle, bird,
    book, bridge, bus, butterfly, cake, calculator, camera, car, cat, chair, clock, cow, dog,
    dolphin, donut, drums, duck, elephant, fence, fork, horse, house, rabbit, scissors, sheep,
    strawberry, table, telephone, truck]
  domainnet: true
  published: &schedules {landa: {lr_milestones: [2, 4, 7, 10, 15, 20, 30, 40]}, lads: {lr: 0.0001}}

domainnet:
  prompts:
    clipart: clipart of a {}
    infograph: an infographic of a {}
    painting: a painting of a {}
    quickdraw: a doodle of a {}
    real: a realistic photo of a {}
    sketch: a sketch of a {}
  credit: DomainNet is by Peng et al. (2019), for research use only.
  terms: *terms
  counts: {clipart: 48129, infograph: 51605, painting: 72266, quickdraw: 172500, real: 172947,
    sketch: 69128}
  class_count: 345
  domainnet: true
  published: *schedules

domainnet_sample:
  prompts: {real: "a realistic photo of a {}", sketch: "a sketch of a {}"}
  credit: The DomainNet sample is ten classes of DomainNet (Peng et al., 2019), for research use only.
  counts: {real: 5696, sketch: 2797}
  class_count: 10
  obtain: it is the folder data of https://github.com/entermene/cvass2, at commit 557505c
  layout: [{path: "{domain}_{split}/{class}/*"}]
  yields_name: true

office_caltech10:
  prompts:
    amazon: a stock photo of a {}
    caltech: a photo of a {}
    dslr: a sharp photo of a {} in an office
    webcam: a webcam photo of a {}
  credit: Office-Caltech10 is by Gong, Shi, Sha and Grauman (2012), for research use only.
  counts: {amazon: 958, caltech: 1123, dslr: 157, webcam: 295}
  class_count: 10
  obtain: https://github.com/ChristophRaab/Office_Caltech_DA_Dataset has a copy
  published: {stem: {beta: 0.01}}

office31:
  prompts:
    amazon: a stock photo of a {}
    dslr: a sharp photo of a {} in an office
    webcam: a webcam photo of a {}
  credit: Office-31 is by Saenko, Kulis, Fritz and Darrell (2010), for research use only.
  counts: {amazon: 2817, dslr: 498, webcam: 795}
  class_count: 31
  obtain: its authors link to it from https://faculty.cc.gatech.edu/~judy/domainadapt/
  yields_name: true

photo_art_50:
  prompts: {art: "an artwork of a {}", photo: "a photo of a {}"}
  credit: Photo-Art-50 is by Wu, Cai and Hall (2014), for research use only.
  terms: "Many of its images are under copyright, and are offered for non-commercial research:
    https://github.com/BathVisArtData/PhotoArt50"
  counts: {art: 2699, photo: 2676}
  class_count: 50
  words: {american-flag: american flag, baseball-bat: baseball bat, beer-mug: beer mug,
    boom-box: boom box, car-side-101: car, covered-wagon: covered wagon, crab-101: crab,
    desk-globe: desk globe, eiffel-tower: eiffel tower, elephant-101: elephant, faces-easy-101: face,
    fried-egg: fried egg, frying-pan: frying pan, head-phones: headphones,
    hot-air-balloon: hot air balloon, human-skeleton: human skeleton, ice-cream-cone: ice cream cone,
    ketch-101: ketch, laptop-101: laptop, mountain-bike: mountain bike, palm-tree: palm tree,
    people: person, rotary-phone: rotary phone, starfish-101: starfish, teddy-bear: teddy bear,
    tower-pisa: tower of pisa, washing-machine: washing machine, wine-bottle: wine bottle}
  layout:
    - {domain: art, path: "**/???.{class}/???a_*"}
    - {domain: photo, path: "**/???.{class}/???p_*"}
  yields_name: true

aerial6:
  prompts:
    aid: a satellite photo of {}
    rsscn7: a satellite image of {}
    ucmerced: an aerial photo of {}
  credit: Aerial-6 is this project's selection from AID (Xia et al., 2017), RSSCN7 (Zou et al.,
    2015) and UC Merced (Yang and Newsam, 2010), for research use only.
  counts: {aid: 2640, rsscn7: 2400, ucmerced: 600}
  class_count: 6
  obtain: one folder must hold, or link to, AID (https://captain-whu.github.io/AID/), RSSCN7
    (https://github.com/palewithout/RSSCN7) and UCMerced_LandUse
    (http://weegee.vision.ucmerced.edu/datasets/landuse.html)
  layout:
    - {label: farmland, domain: aid, path: AID/Farmland/**}
    - {label: farmland, domain: rsscn7, path: RSSCN7/bField/**}
    - {label: farmland, domain: ucmerced, path: UCMerced_LandUse/Images/agricultural/**}
    - {label: forest, domain: aid, path: AID/Forest/**}
    - {label: forest, domain: rsscn7, path: RSSCN7/eForest/**}
    - {label: forest, domain: ucmerced, path: UCMerced_LandUse/Images/forest/**}
    - {label: industrial area, domain: aid, path: AID/Industrial/**}
    - {label: industrial area, domain: rsscn7, path: RSSCN7/cIndustry/**}
    - {label: industrial area, domain: ucmerced, path: UCMerced_LandUse/Images/storagetanks/**}
    - {label: parking lot, domain: aid, path: AID/Parking/**}
    - {label: parking lot, domain: rsscn7, path: RSSCN7/gParking/**}
    - {label: parking lot, domain: ucmerced, path: UCMerced_LandUse/Images/parkinglot/**}
    - {label: residential area, domain: aid, path: AID/DenseResidential/**}
    - {label: residential area, domain: rsscn7, path: RSSCN7/fResident/**}
    - {label: residential area, domain: ucmerced, path: UCMerced_LandUse/Images/denseresidential/**}
    - {label: river or lake, domain: aid, path: AID/River/**}
    - {label: river or lake, domain: aid, path: AID/Pond/**}
    - {label: river or lake, domain: rsscn7, path: RSSCN7/dRiverLake/**}
    - {label: river or lake, domain: ucmerced, path: UCMerced_LandUse/Images/river/**}
  yields_name: true

vlcs:
  prompts:
    caltech101: a close-up photo of a {}
    labelme: a street scene with a {}
    sun09: a photo of a place with a {}
    voc2007: a snapshot of a {}
  credit: VLCS is by Fang, Xu and Rockmore (2013), from Caltech-101, LabelMe, SUN09 and PASCAL VOC
    2007, for research use only.
  counts: {caltech101: 1415, labelme: 2656, sun09: 3282, voc2007: 3376}
  class_count: 5
  obtain: the download script of https://github.com/facebookresearch/DomainBed fetches it
  yields_name: true

terra_incognita:
  prompts:
    location_38: a camera trap photo of a {} at location 38
    location_43: a camera trap photo of a {} at location 43
    location_46: a camera trap photo of a {} at location 46
    location_100: a camera trap photo of a {} at location 100
  credit: TerraIncognita is by Beery, Van Horn and Perona (2018), in DomainBed's selection.
  terms: "It is under the Community Data License Agreement (permissive):
    https://lila.science/datasets/caltech-camera-traps"
  counts: {location_38: 9736, location_43: 3970, location_46: 5883, location_100: 4741}
  class_count: 10
  words: {empty: scene without an animal}
  yields_name: true

digits_five:
  prompts:
    mnist: a white handwritten number {} on a black background
    mnist_m: a handwritten number {} on a colourful background
    svhn: a street photo of the house number {}
    syn: the number {} printed in a computer font
    usps: a blurry scan of the handwritten number {}
  credit: Digits-five was assembled by Xu et al. (2018) and Peng et al. (2019) from MNIST (LeCun et
    al.), MNIST-M and Synthetic Digits (Ganin et al.), SVHN (Netzer et al.) and USPS (Hull), for
    research use only.
  obtain: its folder Digit-Five is at https://ai.bu.edu/M3SDA/
  yields_name: true
