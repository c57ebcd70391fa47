"""The layers. Their files have PyTorch's names, by which pickles and libraries find them."""

from ... import amp
from ..._base.stored_names import publish
from .. import functional
from ..functional._classification import LinearCrossEntropyOptions
from .activation import *
from .adaptive import *
from .batchnorm import *
from .channelshuffle import *
from .container import *
from .conv import *
from .distance import *
from .dropout import *
from .flatten import *
from .fold import *
from .instancenorm import *
from .linear import *
from .loss import *
from .module import Module
from .normalization import *
from .padding import *
from .pixelshuffle import *
from .pooling import *
from .rnn import *
from .sparse import *
from .transformer import *
from .upsampling import *

publish(globals(), ["LinearCrossEntropyOptions"])
