# Parameters of the node; `novelty --config` reads the same file. A setting that is left out keeps its default.
# docs/settings.md lists them all.
/**/novelty:
  ros__parameters:
    threads: 2
    preset: balanced
    map_frame: map
    base_frame: base_link
    map_id: ''  # name your map to keep the memory across restarts
    web:
      enabled: true
      contact: ''  # your e-mail address or URL; Wikimedia asks for one
