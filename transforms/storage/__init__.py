"""Reading and writing files by path, on any of Beam's file systems. Local paths do not import Beam."""

from transforms.storage.archives.base import Archive
from transforms.storage.base import FileInfo, Writer
from transforms.storage.errors import StoreError
from transforms.storage.files import (
    absolute,
    create,
    create_private,
    delete,
    delete_tree,
    end_idle_threads,
    for_each,
    info,
    is_local,
    is_remote,
    is_seekable,
    join,
    list_folders,
    list_tree,
    make_durable,
    make_private_folder,
    match,
    move,
    open_archive,
    open_seekable,
    open_stream,
    read,
    read_range,
    remove_if_empty,
    require_replacing,
    sha256,
    start_saving,
    store_of,
    unique_path,
    waiting_pool,
    write,
    write_private,
)
