"""The inspector: pages on which a person sees and corrects what memory believes."""

from wellworn.server.inspector import forms, pages, sign_in

ROUTERS = (pages.router, forms.router, sign_in.router)
