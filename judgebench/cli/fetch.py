"""`judgebench fetch`."""

from argparse import ArgumentParser, Namespace

from judgebench.errors import InputError
from judgebench.hooks.command import Command
from judgebench.hooks.registry import Registry
from judgebench.options import RunOptions
from judgebench.options.kinds import names
from judgebench.terminal import Reporter, printable


class Fetch(Command):
    summary = "Download a task's files, so that it runs without a network"

    def configure(self, parser: ArgumentParser) -> None:
        add = parser.add_argument
        add("tasks", nargs="*", metavar="TASK", help="task names, tags or YAML paths")
        add("--images", action="store_true", help="also download the images, which --model needs")
        add("--embedded", action="store_true", help="also download the embedded judge")
        add("--with-published", action="store_true", help="also download the published answers")
        RunOptions.lend_flags(parser, "task", "include_path", "assets")

    def run(self, args: Namespace) -> int:
        from judgebench.data.assets import AssetStore
        from judgebench.data.images import ImageLoader
        from judgebench.data.items import ItemLoader
        from judgebench.data.task_files import TaskFiles
        from judgebench.store import Store
        from judgebench.task.catalog import Catalog, asset_folders
        from judgebench.task.checking import checked, resolved

        words = names([*args.tasks, *(args.task or ())])
        if not words and not args.embedded:
            raise InputError("name a task to fetch. `judgebench list` shows them all.")
        reporter = Reporter()
        registry = Registry(reporter.warn)
        store = AssetStore(asset_folders(args.assets), reporter)
        for found in Catalog.of(registry, args.include_path, args.assets).select(words):
            document = resolved(found, ["full"], {})
            spec = checked(document)
            sets = {
                name: one.answers for name, one in spec.published.items() if args.with_published
            }
            for name, asset in (spec.assets | sets).items():
                if not isinstance(asset, str):
                    print(printable(f"{spec.name}: {name} is at {store.keep(asset)}"))
            if not (spec.questions or (spec.cases and spec.cases.source)):
                print(printable(f"{spec.name} takes its questions from your files"))
                continue
            # Reading them fills the Hub's cache, and shows that they join.
            files = TaskFiles(spec.assets, store, reporter)
            items = list(ItemLoader(spec, document, files, registry.formats()).load({}))
            if args.images or spec.shows_images:
                images = ImageLoader(spec.images, files, Store())
                for item in items:
                    images.attach(item, is_needed=True)
            print(printable(f"{spec.name}: {len(items):,} questions are ready"))
        if args.embedded:
            registry.build("backend", "embedded", {}).prepare()
            print("The embedded judge is ready")
        return 0
